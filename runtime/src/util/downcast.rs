//! Recognises a value's type where `Any` cannot, because the type need not be `'static`.
//!
//! It lets `io::copy_bidirectional` splice, which in the benchmark `relay` is 1.1 to 1.5 times as fast as
//! copies of 64 KiB.

use std::any::TypeId;
use std::marker::PhantomData;

/// A type with no lifetime in it, so that it is the only type with its id once lifetimes are erased.
///
/// # Safety
///
/// That must be so. Implement it with [`lifetime_free`].
pub(crate) unsafe trait LifetimeFree: 'static {}

/// Implements [`LifetimeFree`] for structs. The compiler refuses a bare name that has parameters.
macro_rules! lifetime_free {
    ($($name:ident),+) => {$(
        // SAFETY: a struct that is named without parameters has no lifetime.
        #[allow(unsafe_code)]
        unsafe impl $crate::util::downcast::LifetimeFree for $name {}
    )+};
}

pub(crate) use lifetime_free;

/// A shared reference to a value of any type.
#[derive(Clone, Copy)]
pub(crate) struct AnyRef<'a> {
    type_id: TypeId,
    address: *const (),
    borrow: PhantomData<&'a ()>,
}

impl<'a> AnyRef<'a> {
    pub(crate) fn new<T: ?Sized>(value: &'a T) -> Self {
        Self { type_id: typeid::of::<T>(), address: std::ptr::from_ref(value).cast(), borrow: PhantomData }
    }

    pub(crate) fn downcast<T: LifetimeFree>(self) -> Option<&'a T> {
        // SAFETY: the value's type is `T` but for lifetimes, of which `T` has none, and it is borrowed for `'a`.
        (self.type_id == TypeId::of::<T>()).then(|| unsafe { &*self.address.cast::<T>() })
    }
}
