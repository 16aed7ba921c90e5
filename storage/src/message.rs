//! The messages that storage nodes answer. Each is the name of a `Predicate`.

macro_rules! messages {
    ($($variant:ident = $name:literal,)*) => {
        /// A message to a storage node.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Message {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Message {
            /// The names of all messages.
            pub const NAMES: &[&str] = &[$($name),*];

            /// The name of the message's predicate.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The message with this name.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

messages! {
    Open = "*-open-*",
    OpenReadOnly = "*-open-ro-*",
    Close = "*-close-*",
    IsConnected = "*-connected?-*",
    Monitor = "*-monitor-*",
    Barrier = "*-barrier-*",
    Erase = "*-erase-*",
    StoreAtom = "*-store-atom-*",
    StoreValue = "*-store-value-*",
    UpdateValue = "*-update-value-*",
    StoreSpace = "*-store-atomspace-*",
    FetchAtom = "*-fetch-atom-*",
    FetchValue = "*-fetch-value-*",
    FetchIncoming = "*-fetch-incoming-set-*",
    FetchIncomingByType = "*-fetch-incoming-by-type-*",
    FetchQuery = "*-fetch-query-*",
    LoadType = "*-load-atoms-of-type-*",
    LoadSpace = "*-load-atomspace-*",
    Delete = "*-delete-*",
    DeleteRecursive = "*-delete-recursive-*",
    StoreFrames = "*-store-frames-*",
    LoadFrames = "*-load-frames-*",
    DeleteFrame = "*-delete-frame-*",
    ProxyOpen = "*-proxy-open-*",
    ProxyClose = "*-proxy-close-*",
    SetProxy = "*-set-proxy-*",
    ProxyParts = "*-proxy-parts-*",
    DecayConstant = "*-decay-const-*",
}

/// An ordinary key, and no message. If a file's node has a true bit under it when it is opened, a
/// last record that is cut off is a warning and not an error.
pub const ALLOW_TRUNCATED: &str = "*-allow-truncated-*";
