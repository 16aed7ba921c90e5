//! Types from OpenCog's add-on modules and its older releases, which published data uses.
//! Each is declared when it is first named.
//!
//! Stores record these by name alone, so a type may move to another parent but must never go.

use super::{Type, declared, shorten};

/// Each parent, with its children.
const ADD_ONS: &[(&str, &str)] = &[
    (
        "Node",
        "WordNode SentenceNode PhraseNode ParseNode DocumentNode WordInstanceNode WordClassNode WordSenseNode LgDictNode LgConnNode LgLinkNode LgLinkInstanceNode TimeNode InterpretationNode FeatureNode",
    ),
    (
        "ConceptNode",
        "DefinedLinguisticConceptNode GeneNode MoleculeNode OntologyNode PathwayNode SpeciesNode EntrezNode",
    ),
    (
        "PredicateNode",
        "DefinedLinguisticRelationshipNode DefinedLinguisticPredicateNode PrepositionalRelationshipNode",
    ),
    (
        "MoleculeNode",
        "ProteinNode RnaNode ChebiNode UniprotNode PubchemNode DrugbankNode",
    ),
    ("ProteinNode", "EnzymeNode"),
    ("RnaNode", "EnstNode RefseqNode"),
    ("PathwayNode", "ReactomeNode SmpNode PharmGkbNode"),
    (
        "OntologyNode",
        "BiologicalProcessNode CellularComponentNode MolecularFunctionNode UberonNode CellNode ChebiOntologyNode",
    ),
    ("SpeciesNode", "NcbiTaxonomyNode HomosapiensNode"),
    ("HomosapiensNode", "PatientNode"),
    ("RedbStorageNode", "RocksStorageNode"),
    (
        "OrderedLink",
        "ParseLink SentenceLink ReferenceLink LemmaLink PartOfSpeechLink WordInstanceLink WordSenseLink WordSequenceLink AtTimeLink AttractionLink SatisfyingSetLink AsymmetricHebbianLink InterpretationLink PredictiveImplicationLink",
    ),
    (
        "UnorderedLink",
        "HebbianLink SymmetricHebbianLink InverseHebbianLink",
    ),
    ("InheritanceLink", "IntensionalInheritanceLink"),
    (
        "ImplicationLink",
        "ExtensionalImplicationLink IntensionalImplicationLink",
    ),
    (
        "SimilarityLink",
        "ExtensionalSimilarityLink IntensionalSimilarityLink",
    ),
    (
        "ScopeLink",
        "ForAllLink InheritanceScopeLink ExistsLink ImplicationScopeLink EquivalenceScopeLink SatisfyingSetScopeLink",
    ),
];

/// Each parent and child.
fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    ADD_ONS
        .iter()
        .flat_map(|&(parent, children)| children.split(' ').map(move |child| (parent, child)))
}

/// Whether a declared type is one of these, which every process knows.
pub(super) fn includes(ty: Type) -> bool {
    matches!(ty.parents(), [parent] if all().any(|known| known == (parent.name(), ty.name())))
}

/// Declares the type of this long or short name, if it is one of these.
pub(super) fn declare(name: &str) -> Option<Type> {
    if !name.starts_with(|first: char| first.is_ascii_uppercase()) {
        return None;
    }
    let (parent, child) = all().find(|&(_, child)| child == name || shorten(child) == name)?;
    declared::declare(child, &[Type::named(parent)?]).ok()
}
