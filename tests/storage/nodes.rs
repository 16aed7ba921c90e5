//! Storage nodes and proxies, where the reference crashes or has no recorded output.

use crate::{assert_fails, run};

#[test]
fn misuse_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    for (code, cause) in [
        (
            r#"(store-atom (Item "a") (FileStorage "f"))"#,
            "is not open",
        ),
        (
            r#"(store-atom (Item "a") (WriteThruProxy "p"))"#,
            "is not open",
        ),
        (
            r#"(cog-open (FileStorage "f")) (load-frames)"#,
            "cannot keep frames",
        ),
        (r#"(store-atom (Item "a") (Item "f"))"#, "a StorageNode"),
        (
            r#"(cog-open (NullProxy "n")) (update-value (Item "a") (Item "k") (StringValue "1"))"#,
            "numeric",
        ),
        (
            r#"(cog-open (cog-set-value! (ReadThruProxy "p") (*-proxy-parts-*) (ReadThruProxy "p")))"#,
            "a part of itself",
        ),
        (
            r#"(cog-open (CogStorage "cog://127.0.0.1:port"))"#,
            "`port` is not a port",
        ),
        (
            r#"(cog-open (ValkeyStorage "valkey://:secret@127.0.0.1"))"#,
            "valkey://127.0.0.1: it must end in the name of a space",
        ),
    ] {
        assert_fails(run(folder.path(), code), cause);
    }
}

#[test]
fn a_buffer_empties_by_itself() {
    let code = r#"(define buffer (cog-set-value! (WriteBufferProxy "b") (*-proxy-parts-*) (FileStorage "f")))
        (cog-close buffer)
        (cog-open (cog-set-value! buffer (*-decay-const-*) (Number 0.04)))
        (store-atom (Item "a"))
        (let wait ((tries 1000))
          (load-file "f")
          (cond ((zero? tries) (error "nothing was written"))
                ((eof-object? (call-with-input-file "f" read)) (usleep 10000) (wait (- tries 1)))))"#;
    run(tempfile::tempdir().unwrap().path(), code).unwrap();
}

#[test]
fn referrers_are_stored_and_loaded_after_a_clearing() {
    let code = r#"(cog-open (RedbStorage "db"))
        (Set (List (Item "a"))) (List (Item "b"))
        (store-referrers (Item "a"))
        (cog-atomspace-clear)
        (cog-open (RedbStorage "db"))
        (load-referrers (Item "a"))
        (write (map cog-count-atoms '(Set List Item)))"#;
    assert_eq!(
        run(tempfile::tempdir().unwrap().path(), code).unwrap(),
        "(1 1 1)"
    );
}
