//! Which precompressed siblings a client accepts.

use hyper::HeaderMap;
use hyper::header::ACCEPT_ENCODING;

#[derive(Clone, Copy)]
pub(super) struct Encoding {
    pub(super) name: &'static str,
    pub(super) suffix: &'static str,
    /// Stands for it in a set.
    pub(super) bit: u8,
}

/// The smallest result comes first.
const ENCODINGS: [Encoding; 3] = [
    Encoding { name: "br", suffix: ".br", bit: 1 },
    Encoding { name: "zstd", suffix: ".zst", bit: 2 },
    Encoding { name: "gzip", suffix: ".gz", bit: 4 },
];

/// The encodings that the client likes at least as much as none, best first.
pub(super) fn accepted(headers: &HeaderMap) -> impl Iterator<Item = Encoding> + use<> {
    let (mut weights, mut identity, mut others) = ([None; ENCODINGS.len()], None, None);
    let items = headers.get_all(ACCEPT_ENCODING).iter().flat_map(|value| value.to_str().unwrap_or("").split(','));
    for item in items {
        let (name, weight) = item.split_once(';').map_or((item, 1.0), |(name, parameter)| (name, weight(parameter)));
        let is = |known: &str| name.trim().eq_ignore_ascii_case(known);
        match ENCODINGS.iter().position(|encoding| is(encoding.name)) {
            Some(index) => weights[index] = Some(weight),
            None if is("identity") => identity = Some(weight),
            None if is("*") => others = Some(weight),
            None => {}
        }
    }
    let mut ranked: [_; ENCODINGS.len()] =
        std::array::from_fn(|index| (weights[index].or(others).unwrap_or(0.0), ENCODINGS[index]));
    ranked.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let least = identity.or(others).unwrap_or(0.0);
    ranked.into_iter().filter(move |(weight, _)| *weight > 0.0 && *weight >= least).map(|(_, encoding)| encoding)
}

/// A weight that cannot be read counts as a refusal, since every client can take a file as it is.
fn weight(parameter: &str) -> f32 {
    let number = parameter.split_once('=').filter(|(name, _)| name.trim().eq_ignore_ascii_case("q"));
    number.and_then(|(_, number)| number.trim().parse().ok()).unwrap_or(0.0)
}
