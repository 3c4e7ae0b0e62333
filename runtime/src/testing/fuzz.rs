//! Seeded random input for the tests of parsers. `.ci/fuzz` runs every test with `fuzz` in its name.

/// `PHASELOOP_FUZZ_ROUNDS` inputs, each made of a few of `pieces` and now and then a stray byte.
/// A test whose rounds are dear gets only one in `cost`. `PHASELOOP_FUZZ_SEED` picks other inputs.
pub(crate) fn inputs(pieces: &[&str], cost: usize) -> impl Iterator<Item = Vec<u8>> {
    let setting = |name, default| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    let rounds: u64 = setting("PHASELOOP_FUZZ_ROUNDS", 20_000);
    let mut random = fastrand::Rng::with_seed(setting("PHASELOOP_FUZZ_SEED", 0));
    (0..rounds).step_by(cost).map(move |_| {
        let mut input = Vec::new();
        for _ in 0..random.usize(1..8) {
            match pieces.get(random.usize(..=pieces.len())) {
                Some(piece) => input.extend(piece.bytes()),
                None => input.push(random.u8(..)),
            }
        }
        input
    })
}
