//! What the client and the server of the `sexpr` protocol share.
//!
//! A client sends the line `token WORD` if the server needs one, and then the line `sexpr`. Each
//! request after that is one bracketed command. A reply is one line, and a failure is `(error
//! "message")`. Commands that only write have no reply.

pub const DEFAULT_PORT: u16 = 17001;

/// The environment variable that holds the token, for both sides.
pub const TOKEN_VARIABLE: &str = "ATOMESE_TOKEN";

/// Follows the message of an error after which the server ends the connection.
pub const CLOSING_MARK: &str = " 'closing";

/// The marks before, between and after a key and its value, in the reply to `cog-keys->alist`.
pub const DOTTED_PAIR: [&str; 3] = ["(", " . ", ")"];

/// The text of a string literal, if that is what `quoted` is.
pub fn parse_string(quoted: &str) -> Option<String> {
    if !quoted.starts_with('"') {
        return None;
    }
    let node = atomspace::text::read_atom(&format!("(Node {quoted})")).ok()?;
    Some(node.name().into())
}
