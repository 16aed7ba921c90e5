//! Says which columns name a row's atom and which become its values, for every format with rows.

use std::borrow::Cow;

use super::batch::{Batch, Datum};
use super::{Import, Layout, USUAL_RELATION, quoted};

/// The usual headings for each part of a triple, and for the name in a table.
const SOURCES: &[&str] = &["source", "src", "from", "subject", "head", "child", "node1", "s", "u"];
const RELATIONS: &[&str] = &["relation", "predicate", "rel", "property", "p"];
const TARGETS: &[&str] = &["target", "dst", "to", "object", "tail", "parent", "node2", "o", "v"];
const NAMES: &[&str] = &["name", "id", "word", "node"];

/// What a column has in one row.
pub enum Cell {
    Absent,
    /// Nothing, in a column of numbers.
    NoNumber,
    Datum(Datum),
}

/// A row as a reader has it. An error is the cause of a bad record.
pub trait Row {
    /// The cell as a name, which is empty if the row has none.
    fn name(&self, column: usize) -> Result<Cow<'_, str>, String>;
    fn cell(&mut self, column: usize) -> Result<Cell, String>;
}

pub struct Mapping<'a> {
    import: &'a Import,
    pub headings: Vec<String>,
    /// The name; or the source and the target; or those with the relation between them.
    naming: Vec<usize>,
    /// The columns that become values.
    pub valued: Vec<usize>,
    /// How many numbers the last row had, if they are joined.
    joined_len: Option<usize>,
}

fn find(headings: &[String], usual: &[&str]) -> Option<usize> {
    usual.iter().find_map(|name| headings.iter().position(|it| it.eq_ignore_ascii_case(name)))
}

/// The column with a usual heading for names.
pub fn usual_name(headings: &[String]) -> Option<usize> {
    find(headings, NAMES)
}

/// The columns of an edge list or of triples, if the headings are the usual ones.
pub fn recognise(headings: &[String]) -> Option<Vec<usize>> {
    let pairs = SOURCES.iter().zip(TARGETS);
    let mut ends =
        pairs.filter_map(|(from, to)| Some((find(headings, &[from])?, find(headings, &[to])?)));
    let (source, target) = ends.next()?;
    Some([Some(source), find(headings, RELATIONS), Some(target)].into_iter().flatten().collect())
}

/// The columns that an option names by heading, or by position from 1.
pub fn resolve(wanted: &[String], headings: &[String]) -> Result<Vec<usize>, String> {
    let one = |name: &str| {
        let numbered =
            || name.parse::<usize>().ok()?.checked_sub(1).filter(|at| *at < headings.len());
        headings.iter().position(|it| it == name).or_else(numbered).ok_or_else(|| {
            let known: Vec<_> = headings.iter().take(20).map(|it| quoted(it)).collect();
            format!("it has no column {}\nhelp: its columns are {}", quoted(name), known.join(", "))
        })
    };
    let several = |name: &String| match one(name) {
        Ok(at) => vec![Ok(at)],
        Err(_) => name.split(',').map(one).collect(),
    };
    wanted.iter().flat_map(several).collect()
}

impl<'a> Mapping<'a> {
    /// `index` is the column that the file itself gives as the names of its rows. One without a
    /// heading is left out unless it is that, or is asked for.
    pub fn new(
        import: &'a Import,
        headings: Vec<String>,
        layout: Option<Layout>,
        index: Option<usize>,
    ) -> Result<Self, String> {
        let ignored = resolve(&import.ignored, &headings)?;
        let usable =
            || (0..headings.len()).filter(|at| !ignored.contains(at) && !headings[*at].is_empty());
        let count = layout.map(|layout| match layout {
            Layout::Table => 1,
            Layout::Edges => 2,
            Layout::Triples => 3,
        });
        let mut naming = resolve(&import.columns, &headings)?;
        if naming.is_empty() {
            let usual =
                recognise(&headings).filter(|all| all.iter().all(|at| !ignored.contains(at)));
            naming = match (count, usual.as_deref()) {
                (Some(2), Some(&[source, .., target])) => vec![source, target],
                (None, Some(all)) | (Some(3), Some(all @ [_, _, _])) => all.into(),
                (None | Some(1), _) => {
                    let named = usual_name(&headings).filter(|at| !ignored.contains(at));
                    Vec::from_iter(index.or(named).or(usable().next()))
                }
                (Some(count), _) => usable().take(count).collect(),
            };
        }
        if count.is_some_and(|count| count != naming.len()) || !(1..=3).contains(&naming.len()) {
            return Err(format!(
                "a table takes one column of names, edges two and triples three, but there are {}",
                naming.len()
            ));
        }
        if import.relation != USUAL_RELATION && naming.len() != 2 {
            let rows = if naming.len() == 1 { "a table" } else { "triples" };
            return Err(format!(
                "--relation is for edges, but the rows are read as {rows}\nhelp: give --as edges"
            ));
        }
        let valued: Vec<_> = usable().filter(|at| !naming.contains(at)).collect();
        let mut seen = foldhash::HashSet::default();
        if let Some(&twice) = valued.iter().find(|at| !seen.insert(&headings[**at])) {
            let help = format!("rename one, or give --ignore {}", twice + 1);
            return Err(format!(
                "two columns have the heading {}\nhelp: {help}",
                quoted(&headings[twice])
            ));
        }
        Ok(Self { import, headings, naming, valued, joined_len: None })
    }

    /// Whether the column's cells are read.
    #[cfg(feature = "parquet")]
    pub fn uses(&self, column: usize) -> bool {
        self.naming.contains(&column) || self.valued.binary_search(&column).is_ok()
    }

    /// What the rows become, in words.
    pub fn describe(&self) -> String {
        let what = ["nodes", "edges", "triples"][self.naming.len() - 1];
        let heading = |at: &usize| match &*self.headings[*at] {
            "" => format!("column {}", at + 1),
            heading => quoted(heading),
        };
        format!("{what} from {}", Vec::from_iter(self.naming.iter().map(heading)).join(", "))
    }

    #[inline]
    pub fn write(&mut self, row: &mut impl Row, batch: &mut Batch) -> Result<(), String> {
        let blame = |at: usize| {
            let heading = &self.headings[at];
            move |cause| format!("column {}: {cause}", quoted(heading))
        };
        let name = |at: usize| {
            let name = row.name(at).map_err(blame(at))?;
            if name.is_empty() { Err(blame(at)("the name is missing".into())) } else { Ok(name) }
        };
        batch.push_name(&name(self.naming[0])?);
        if let [_, between @ .., target] = &self.naming[..] {
            batch.push_name(&name(*target)?);
            match between {
                [relation] => batch.join(&name(*relation)?),
                _ => batch.join(&self.import.relation),
            }
        }
        let (mut joined, key) = (Vec::new(), self.import.key.as_deref());
        for &at in &self.valued {
            match (row.cell(at).map_err(blame(at))?, key) {
                (Cell::NoNumber, Some(_)) => joined.push(f64::NAN),
                (Cell::Datum(Datum::Number(number)), Some(_)) => joined.push(number),
                (Cell::Datum(datum), _) => batch.attach(&self.headings[at], datum),
                (Cell::Absent | Cell::NoNumber, _) => {}
            }
        }
        let Some(key) = key else { return Ok(()) };
        if joined.is_empty() {
            return Err("it has no single numbers for --key to join".into());
        }
        match *self.joined_len.get_or_insert(joined.len()) {
            len if len == joined.len() => batch.attach(key, Datum::Other(joined.into())),
            len => return Err(format!("it has {} numbers, and earlier rows {len}", joined.len())),
        }
        Ok(())
    }
}
