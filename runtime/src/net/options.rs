//! Socket options, as a getter and a setter each.

/// Declares options by name, for a type that is `AsFd`.
macro_rules! options {
    ($socket:ident: $($option:ident),*) => {
        impl $socket {
            $($crate::net::options::options!(@$option);)*

            /// Takes the error that waits on the socket, if one does (`SO_ERROR`).
            pub fn take_error(&self) -> std::io::Result<Option<std::io::Error>> {
                socket2::SockRef::from(self).take_error()
            }
        }
    };
    (@nodelay) => {
        $crate::net::options::options!(@pair nodelay, set_nodelay, bool, tcp_nodelay, set_tcp_nodelay,
            "whether small writes are sent at once, not gathered (`TCP_NODELAY`)");
    };
    (@keepalive) => {
        $crate::net::options::options!(@pair keepalive, set_keepalive, bool, keepalive, set_keepalive,
            "whether an idle connection is probed, so that a peer that vanished is noticed (`SO_KEEPALIVE`)");

        /// Turns keepalive on, with the first probe after `idle`, in whole seconds and at least one.
        pub fn set_keepalive_after(&self, idle: std::time::Duration) -> std::io::Result<()> {
            let idle = idle.max(std::time::Duration::from_secs(1));
            socket2::SockRef::from(self).set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(idle))
        }
    };
    (@zero_linger) => {
        /// Makes closing reset the connection, and discard what is unsent (`SO_LINGER` of zero). No
        /// other linger is offered, because it would block the loop.
        pub fn set_zero_linger(&self) -> std::io::Result<()> {
            socket2::SockRef::from(self).set_linger(Some(std::time::Duration::ZERO))
        }
    };
    (@ttl) => {
        $crate::net::options::options!(@pair ttl, set_ttl, u32, ttl_v4, set_ttl_v4,
            "how many hops an IPv4 packet may take (`IP_TTL`)");
    };
    (@buffer_sizes) => {
        $crate::net::options::options!(@size send_buffer_size, set_send_buffer_size, "`SO_SNDBUF`");
        $crate::net::options::options!(@size recv_buffer_size, set_recv_buffer_size, "`SO_RCVBUF`");
    };
    (@reuse) => {
        $crate::net::options::options!(@pair reuseaddr, set_reuseaddr, bool, reuse_address, set_reuse_address,
            "whether it can bind a port that closed connections still linger on (`SO_REUSEADDR`)");
        $crate::net::options::options!(@pair reuseport, set_reuseport, bool, reuse_port, set_reuse_port,
            "whether it shares its port with other sockets that ask to (`SO_REUSEPORT`)");
    };
    (@only_v6) => {
        $crate::net::options::options!(@pair only_v6, set_only_v6, bool, only_v6, set_only_v6,
            "whether an IPv6 socket leaves IPv4 to others (`IPV6_V6ONLY`)");
    };
    (@broadcast) => {
        $crate::net::options::options!(@pair broadcast, set_broadcast, bool, broadcast, set_broadcast,
            "whether it may send to a broadcast address (`SO_BROADCAST`)");
    };
    (@multicast) => {
        $crate::net::options::options!(@pair multicast_loop_v4, set_multicast_loop_v4, bool,
            multicast_loop_v4, set_multicast_loop_v4, "whether this machine gets its own IPv4 multicasts");
        $crate::net::options::options!(@pair multicast_loop_v6, set_multicast_loop_v6, bool,
            multicast_loop_v6, set_multicast_loop_v6, "whether this machine gets its own IPv6 multicasts");
        $crate::net::options::options!(@pair multicast_ttl_v4, set_multicast_ttl_v4, u32,
            multicast_ttl_v4, set_multicast_ttl_v4, "how many hops an IPv4 multicast may take");
        $crate::net::options::options!(@pair multicast_if_v6, set_multicast_if_v6, u32,
            multicast_if_v6, set_multicast_if_v6, "the index of the interface that IPv6 multicasts leave by");
    };
    (@pair $get:ident, $set:ident, $value:ty, $raw_get:ident, $raw_set:ident, $meaning:literal) => {
        #[doc = concat!("Tells ", $meaning, ".")]
        pub fn $get(&self) -> std::io::Result<$value> {
            socket2::SockRef::from(self).$raw_get()
        }

        #[doc = concat!("Sets ", $meaning, ".")]
        pub fn $set(&self, value: $value) -> std::io::Result<()> {
            socket2::SockRef::from(self).$raw_set(value)
        }
    };
    (@size $get:ident, $set:ident, $name:literal) => {
        #[doc = concat!("The size of the kernel's buffer (", $name, "). Linux reports twice what was asked for.")]
        pub fn $get(&self) -> std::io::Result<u32> {
            socket2::SockRef::from(self).$get().map(|size| size as u32)
        }

        #[doc = concat!("Asks for a kernel buffer of `size` bytes (", $name, "), within the system's limits.")]
        pub fn $set(&self, size: u32) -> std::io::Result<()> {
            socket2::SockRef::from(self).$set(size.min(i32::MAX as u32) as usize)
        }
    };
}

pub(super) use options;
