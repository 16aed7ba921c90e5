//! Suggestions for misspelt names, by edit distance (optimal string alignment) without case.

/// A line of help, if one of the `known` names is spelt nearly as `name` is.
pub(super) fn suggest(name: &str, known: Vec<String>) -> Option<String> {
    let max_distance = (name.len() / 3).min(3);
    suggest_within(max_distance, name, known)
}

/// As [`suggest`], for names that are at most `max_distance` edits away.
pub(super) fn suggest_within(
    max_distance: usize,
    name: &str,
    known: Vec<String>,
) -> Option<String> {
    let wanted = name.to_lowercase();
    let (distance, nearest) = known
        .into_iter()
        .filter(|other| other != name && other.len().abs_diff(name.len()) <= max_distance)
        .map(|other| (strsim::osa_distance(&other.to_lowercase(), &wanted), other))
        .min()?;
    (distance <= max_distance).then(|| format!("did you mean `{nearest}`?"))
}
