//! The Scheme reader and the loader of data files. What they read must print, and read back the same.

#![no_main]

use atomese::atomspace::text::Loader;
use atomese::storage::print_space;
use atomese::{AtomSpace, Context, Interpreter, Session};
use atomese_fuzz::{ROOT, atoms_in, scratch_file, scripts, seed, timed};

const REREAD: &str = r#"
(lambda (text)
  (define (shown datum) (call-with-output-string (lambda (port) (write datum port))))
  (define port (open-input-string text))
  (let next ()
    (let ((datum (catch #t (lambda () (read port)) (lambda _ (eof-object)))))
      (unless (eof-object? datum)
        (unless (string=? (shown datum) (shown (read (open-input-string (shown datum)))))
          (error "it reads back as another datum:" (shown datum)))
        (next)))))"#;

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = scripts();
    seeds.extend(Vec::from_iter(seeds.iter().map(|script| {
        let is_data = |atom: &&str| atomese::read_atom(atom).is_ok() || atom.contains("Value ");
        let record = |atom| format!("(Item \"a\" (alist (cons (Item \"k\") {atom})))\n");
        atoms_in(script)
            .into_iter()
            .filter(is_data)
            .take(4)
            .map(record)
            .collect()
    })));
    seeds.push(
        std::fs::read_to_string(format!("{ROOT}/tests/storage/samples/format-1.scm")).unwrap(),
    );
    seeds.into_iter().map(String::into_bytes).collect()
}

fn read_scheme(text: &str) {
    thread_local!(static SCHEME: std::cell::RefCell<(Interpreter, atomese::sexpr::Value)> = {
        let mut scheme = Interpreter::new();
        let reread = scheme.eval(REREAD).unwrap();
        (scheme, reread).into()
    });
    Interpreter::is_unfinished(text);
    SCHEME.with_borrow_mut(|(scheme, reread)| scheme.vm().call(reread, &[text.into()]).unwrap());
}

/// The dump of what was loaded, unless it is too large to be worth it; and the error.
fn load(bytes: &[u8]) -> (Option<Vec<u8>>, Option<String>) {
    let (session, mut dump) = (Session::confined_to(&[]), Vec::new());
    let mut context = Context::new(&session, AtomSpace::new());
    let path = scratch_file("data.scm", bytes);
    let error = timed(&session, || Loader::default().load(&mut context, &path)).err();
    let is_dumped = timed(&session, || print_space(context.space(), &mut dump)).is_ok();
    (
        is_dumped.then_some(dump).filter(|it| it.len() < 1 << 16),
        error.map(|it| it.report(false)),
    )
}

libfuzzer_sys::fuzz_target!(init: seed(seeds), |bytes: &[u8]| {
    if let Ok(text) = str::from_utf8(bytes) {
        read_scheme(text);
        let _ = atomese::read_atom(text).map_err(|error| error.report(false));
    }
    if let (Some(dump), _) = load(bytes) {
        assert_eq!(load(&dump).1, None);
    }
});
