//! Recognises the usual headings of columns that name atoms, such as `source`, `target` and `id`.
//! Headings are compared by their letters and digits, in lower case. The headings of Neo4j's bulk
//! importer, such as `:START_ID` and `age:int`, also give a column's role and type.

use crate::import::cell::Declared;

/// The headings of an edge's two ends.
struct Pair {
    sources: &'static [&'static str],
    targets: &'static [&'static str],
    /// Whether the words are common in other tables too, as `from` and `to` are for years.
    is_ambiguous: bool,
}

const fn pair(sources: &'static [&'static str], targets: &'static [&'static str]) -> Pair {
    Pair {
        sources,
        targets,
        is_ambiguous: false,
    }
}

const fn weak_pair(sources: &'static [&'static str], targets: &'static [&'static str]) -> Pair {
    Pair {
        sources,
        targets,
        is_ambiguous: true,
    }
}

/// The usual headings of ends, in order of precedence.
const PAIRS: &[Pair] = &[
    pair(
        &["source", "src", "origin"],
        &["target", "dst", "dest", "destination", "tgt"],
    ),
    pair(&["subject"], &["object"]),
    pair(&["node1"], &["node2"]),
    pair(&["startid", "startnode"], &["endid", "endnode"]),
    weak_pair(&["from"], &["to"]),
    weak_pair(&["head"], &["tail"]),
    weak_pair(&["child"], &["parent"]),
    weak_pair(&["s"], &["o"]),
    weak_pair(&["u"], &["v"]),
];
/// What may follow the heading of an end, in order of precedence.
const END_SUFFIXES: &[&str] = &["", "id", "nodeid", "node", "name"];
const RELATIONS: &[&str] = &["predicate", "relation", "rel", "property"];
/// Headings of a relation that are also those of ordinary values. They count with `--as triples`.
const POSSIBLE_RELATIONS: &[&str] = &[
    "type",
    "relationship",
    "relationtype",
    "relationshiptype",
    "reltype",
    "edgetype",
    "interaction",
    "label",
    "kind",
];
const IDS: &[&str] = &["id", "nodeid"];
/// These count as `id` in the first column, as does any heading whose last word is `id`.
const LEADING_IDS: &[&str] = &["identifier", "key", "code", "uuid", "uri", "iri", "curie"];
const NAMES: &[&str] = &["name", "word", "node"];

/// A heading as it is compared: its letters and digits, in lower case.
pub fn normalised(heading: &str) -> String {
    heading
        .chars()
        .filter(|letter| letter.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

pub fn is_id(heading: &str) -> bool {
    IDS.contains(&&*normalised(heading))
}

/// What Neo4j's bulk importer makes of a column.
#[derive(Clone, Copy, PartialEq, Default)]
pub enum Role {
    #[default]
    Plain,
    Id,
    Start,
    End,
    Relation,
    Ignored,
    /// A value with a declared type.
    Property {
        scalar: Declared,
        is_list: bool,
    },
}

#[derive(Clone, Default)]
pub struct Heading {
    /// As the file has it. Options name the column by this, or by `key`.
    pub text: String,
    /// The name of the key that its values go under. It is empty for pandas's unnamed index.
    pub key: String,
    pub role: Role,
    /// Neo4j's ID space, as `Person` in `:START_ID(Person)`.
    pub id_space: Option<String>,
    normalised: String,
}

impl Heading {
    pub fn plain(text: &str) -> Self {
        let is_unnamed = text.starts_with("Unnamed: ") || text.starts_with("__index_level_");
        let key = if is_unnamed { "" } else { text };
        Self {
            text: text.into(),
            key: key.into(),
            normalised: normalised(key),
            ..Self::default()
        }
    }

    /// Reads `name:TYPE(space){options}`, and the three headings of APOC's export of edges.
    fn of_neo4j(text: &str) -> Option<Self> {
        let bare = match text {
            "_start" => ":START_ID",
            "_end" => ":END_ID",
            "_type" => ":TYPE",
            _ => text.split('{').next()?,
        };
        let (bare, space) = bare.split_once('(').unwrap_or((bare, ""));
        let (name, ty) = bare.rsplit_once(':')?;
        let property = |scalar| Role::Property {
            scalar,
            is_list: ty.ends_with("[]"),
        };
        let role = match &*ty.trim_end_matches("[]").to_lowercase() {
            "id" => Role::Id,
            "start_id" => Role::Start,
            "end_id" => Role::End,
            "type" => Role::Relation,
            "ignore" => Role::Ignored,
            "label" => Role::Property {
                scalar: Declared::Text,
                is_list: true,
            },
            "int" | "long" | "short" | "byte" | "float" | "double" => property(Declared::Number),
            "boolean" => property(Declared::Bool),
            "string" | "char" | "point" | "date" | "time" | "localtime" | "datetime"
            | "localdatetime" | "duration" => property(Declared::Text),
            _ => return None,
        };
        let key = if name.is_empty() {
            ty.to_lowercase()
        } else {
            name.into()
        };
        let id_space = space.strip_suffix(')').map(String::from);
        Some(Self {
            text: text.into(),
            key,
            role,
            id_space,
            normalised: String::new(),
        })
    }
}

/// The columns of an edge's ends.
#[derive(Clone, Copy)]
pub struct Ends {
    pub source: usize,
    pub target: usize,
    /// Whether the headings may mean something else, as `from` and `to` may be years.
    pub is_ambiguous: bool,
}

/// The headings of all columns.
#[derive(Clone)]
pub struct Headings(Vec<Heading>);

impl std::ops::Deref for Headings {
    type Target = [Heading];

    fn deref(&self) -> &[Heading] {
        &self.0
    }
}

impl Headings {
    pub fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let texts: Vec<&str> = texts.into_iter().collect();
        let names_atoms = |heading: Heading| matches!(heading.role, Role::Id | Role::Start);
        let is_neo4j = texts
            .iter()
            .any(|text| Heading::of_neo4j(text).is_some_and(names_atoms));
        let parse = |text: &str| {
            Heading::of_neo4j(text)
                .filter(|_| is_neo4j)
                .unwrap_or_else(|| Heading::plain(text))
        };
        Self(texts.into_iter().map(parse).collect())
    }

    pub fn push(&mut self, heading: Heading) {
        self.0.push(heading);
    }

    /// `c1`, `c2` and so on, for a file that has no header.
    pub fn numbered(width: usize) -> Self {
        Self(
            (1..=width)
                .map(|number| Heading::plain(&format!("c{number}")))
                .collect(),
        )
    }

    /// A copy in which the ignored columns have no heading.
    pub fn without(&self, ignored: &[usize]) -> Self {
        let mut rest = self.clone();
        for &column in ignored {
            rest.0[column] = Heading::default();
        }
        rest
    }

    fn find(&self, words: &[&str]) -> Option<usize> {
        words
            .iter()
            .find_map(|word| self.iter().position(|heading| heading.normalised == *word))
    }

    fn with_role(&self, role: Role) -> Option<usize> {
        self.iter().position(|heading| heading.role == role)
    }

    /// The column that is headed by one of the words, alone or with a suffix such as `id`.
    fn find_end(&self, words: &[&str]) -> Option<usize> {
        for suffix in END_SUFFIXES {
            for (column, heading) in self.iter().enumerate() {
                // `sid` and `uid` are not ends, although `s` and `u` are.
                if let Some(stem) = heading.normalised.strip_suffix(suffix)
                    && words.contains(&stem)
                    && (stem.len() > 1 || suffix.is_empty())
                {
                    return Some(column);
                }
            }
        }
        None
    }

    /// The columns of an edge's source and target, if the headings show them.
    pub fn ends(&self) -> Option<Ends> {
        if let (Some(source), Some(target)) =
            (self.with_role(Role::Start), self.with_role(Role::End))
        {
            return Some(Ends {
                source,
                target,
                is_ambiguous: false,
            });
        }
        PAIRS.iter().find_map(|pair| {
            let source = self.find_end(pair.sources)?;
            let target = self.find_end(pair.targets)?;
            Some(Ends {
                source,
                target,
                is_ambiguous: pair.is_ambiguous,
            })
        })
    }

    /// Whether a heading alone says that its column holds sources.
    pub fn is_source(&self, column: usize) -> bool {
        PAIRS
            .iter()
            .any(|pair| self.find_end(pair.sources) == Some(column))
    }

    pub fn is_target(&self, column: usize) -> bool {
        PAIRS
            .iter()
            .any(|pair| self.find_end(pair.targets) == Some(column))
    }

    /// The column that surely names each edge's relation.
    pub fn relation(&self) -> Option<usize> {
        let between_s_and_o = || {
            self.find(&["s"])
                .and(self.find(&["o"]))
                .and(self.find(&["p"]))
        };
        self.with_role(Role::Relation)
            .or(self.find(RELATIONS))
            .or_else(between_s_and_o)
    }

    /// The same, or else a column that names the relation if the rows are known to be triples.
    pub fn possible_relation(&self) -> Option<usize> {
        self.relation().or(self.find(POSSIBLE_RELATIONS))
    }

    /// The column of a table's identifiers.
    pub fn id(&self) -> Option<usize> {
        self.with_role(Role::Id)
            .or(self.find(IDS))
            .or(self.leading_id())
    }

    /// The first column with a heading, if that is a word such as `key` or `user_id`, but not
    /// `paid`.
    fn leading_id(&self) -> Option<usize> {
        let first = self.iter().position(|heading| !heading.key.is_empty())?;
        let Heading {
            key, normalised, ..
        } = &self[first];
        let stem = key.get(..key.len().saturating_sub(2)).unwrap_or_default();
        let is_own_word = !key.ends_with("id") || !stem.ends_with(char::is_alphanumeric);
        let is_id =
            LEADING_IDS.contains(&&**normalised) || (normalised.ends_with("id") && is_own_word);
        is_id.then_some(first)
    }

    pub fn name(&self) -> Option<usize> {
        self.find(NAMES)
    }

    /// The column that an option names by its heading.
    pub fn position(&self, name: &str) -> Option<usize> {
        let exact = self.iter().position(|heading| heading.text == name);
        exact.or_else(|| self.iter().position(|heading| heading.key == name))
    }
}
