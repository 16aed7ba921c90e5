//! All that one client sends, to a server on loopback that allows no files, Scheme or kernels.

#![no_main]

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::LazyLock;

use atomese::AtomSpace;
use atomese::server::{Options, Server};
use atomese_fuzz::{PATIENCE, atoms_in, scripts, seed};

const EVERY_COMMAND: &str = r#"token word
sexpr
(cog-declare-type! 'ShrubNode 'ConceptNode) (cog-declared-types) (cog-version)
(define top (AtomSpace "top" (AtomSpace "base"))) (cog-frame! "side" "") (cog-frames) (cog-atomspace)
(cog-set-value! (List (Item "a") (Shrub "b")) (Item "k") (FloatValue 1 2)) ; a remark
(cog-set-values! (Item "a") (alist (cons (Item "k") (StringValue "x\ny"))) (AtomSpace "top"))
(cog-update-value! (Item "b") (Item "k") (FloatValue 0.5) (AtomSpace "side"))
(cog-node 'Item "a") (cog-link 'List (Item "a") (Shrub "b")) (cog-get-atoms 'Atom #t (AtomSpace "top"))
(cog-incoming-set (Item "a")) (cog-incoming-by-type (Item "a") 'List)
(cog-keys->alist (Item "a")) (cog-value (Item "a") (Item "k"))
(cog-extract! (Item "b")) (cog-extract-recursive! (Item "a") (AtomSpace "top"))
(cog-set-proxy! (NullProxy "n")) (cog-proxy-open) (cog-proxy-close) (cog-barrier 1 "id")
(cog-delete-frame! (AtomSpace "top")) (cog-atomspace-clear) (ping)
."#;

static SERVED: LazyLock<(AtomSpace, Server)> = LazyLock::new(|| {
    let (space, mut options) = (AtomSpace::new(), Options::default());
    (options.address, options.token) = ("127.0.0.1:0".parse().unwrap(), None);
    (options.timeout, options.max_reply, options.max_depth) = (PATIENCE, 1 << 20, 100);
    let server = Server::start(&space, options).unwrap();
    (space, server)
});

fn seeds() -> Vec<Vec<u8>> {
    let request = |atom: &&str| match atomese::read_atom(atom) {
        Ok(_) => format!("(cog-execute-cache! {atom} (Item \"r\") (Item \"t\") #t)\n"),
        Err(_) => format!("(cog-set-value! (List) (List) {atom}) (cog-value (List) (List))\n"),
    };
    let mut seeds = vec![EVERY_COMMAND.into()];
    for script in scripts() {
        let mut atoms = atoms_in(&script);
        atoms.retain(|atom| atomese::read_atom(atom).is_ok() || atom.contains("Value "));
        seeds.extend(atoms.chunks(6).map(|some| {
            format!("sexpr\n{}", String::from_iter(some.iter().map(request))).into_bytes()
        }));
    }
    seeds
}

libfuzzer_sys::fuzz_target!(init: seed(seeds), |bytes: &[u8]| {
    let (space, server) = &*SERVED;
    let (mut stream, mut replies) = (TcpStream::connect(server.address()).unwrap(), Vec::new());
    let _may_be_turned_away = (stream.write_all(bytes))
        .and_then(|()| stream.shutdown(Shutdown::Write))
        .and_then(|()| stream.read_to_end(&mut replies));
    space.clear().unwrap();
});
