//! Keeps the password in a cluster's URL out of names, since those are printed and stored.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;

use crate::types::{self, Type};

const SCHEMES: [&str; 4] = ["valkey://", "valkeys://", "redis://", "rediss://"];

/// For each name, the URL that it was last made from.
///
/// It belongs to the process: a node is made outside any session, and its name may come back from a
/// file or a server without the password.
static URLS: Mutex<BTreeMap<&'static str, String>> = Mutex::new(BTreeMap::new());

/// Where the password lies in `[scheme://][user]:password@host`.
fn password_in(url: &str) -> Option<Range<usize>> {
    let scheme = SCHEMES.iter().find(|scheme| url.starts_with(**scheme));
    let user_start = scheme.map_or(0, |scheme| scheme.len());
    let end = url.rfind('@')?;
    let colon = user_start + url[user_start..end].find(':')?;
    Some(colon + 1..end)
}

/// The name of the storage node that is made from a URL. A password is cut out, and remembered.
pub(crate) fn remove(ty: Type, url: &str) -> &str {
    let is_cluster =
        ty.is_a(types::ValkeyStorageNode) || SCHEMES.iter().any(|scheme| url.starts_with(scheme));
    let Some(password) = password_in(url).filter(|_| is_cluster) else {
        return url;
    };
    let before = &url[..password.start - 1];
    let after = &url[password.end + 1..];
    let has_user = !before.is_empty() && !before.ends_with("://");
    let name = [before, if has_user { "@" } else { "" }, after].concat();
    // Each name is leaked once, so that a draft can borrow it as it borrows any other name.
    let mut urls = URLS.lock();
    let name = match urls.get_key_value(name.as_str()) {
        Some((&known, _)) => known,
        None => name.leak(),
    };
    urls.insert(name, url.into());
    name
}

/// The URL that a storage node stands for in this process.
pub fn restore(name: &str) -> String {
    URLS.lock().get(name).map_or(name, String::as_str).into()
}

/// Source text with a star for each byte of a password.
pub fn mask(text: &str) -> Cow<'_, str> {
    let mut masked = Cow::Borrowed(text);
    for (start, _) in SCHEMES.iter().flat_map(|scheme| text.match_indices(scheme)) {
        let url = text[start..].split(['"', '\n']).next().unwrap_or_default();
        if let Some(password) = password_in(url) {
            let stars = "*".repeat(password.len());
            masked
                .to_mut()
                .replace_range(start + password.start..start + password.end, &stars);
        }
    }
    masked
}
