use crate::support::example;
use crate::{assert_fails_in_one_line, output_of};

/// Run it with `.ci/with-postgres cargo test`.
#[test]
fn it_queries_a_real_server() {
    let Ok(connection) = std::env::var("PHASELOOP_POSTGRES") else {
        assert!(std::env::var_os("PHASELOOP_REQUIRE_TOOLS").is_none(), "PHASELOOP_POSTGRES is not set");
        return eprintln!("skipped: PHASELOOP_POSTGRES is not set");
    };
    let query = |sql| output_of(example("postgres").args([connection.as_str(), sql]));
    assert_eq!(query("select 6 * 7, 'caf\u{e9}', null"), "42\tcaf\u{e9}\tNULL\n");
    let numbers: String = (1..=50_000).map(|number| format!("{number}\n")).collect();
    assert!(query("select generate_series(1, 50000)") == numbers);
    assert_fails_in_one_line(example("postgres").args([&connection, "select no_such_function()"]), "does not exist");
}

#[test]
fn it_names_a_bad_connection() {
    let empty = tempfile::tempdir().unwrap();
    for (connection, cause) in [
        ("nonsense".to_owned(), "invalid connection string"),
        ("user=postgres".to_owned(), "must name one host"),
        (format!("host='{}'", empty.path().display()), ".s.PGSQL.5432: No such file"),
    ] {
        assert_fails_in_one_line(example("postgres").args([&connection, "select 1"]), cause);
    }
}
