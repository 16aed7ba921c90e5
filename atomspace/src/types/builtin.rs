//! The built-in types, each after its parents, with what its constructor takes and what it is for.
//! The REPL's help and the manual's page of types come from here.

#![allow(non_upper_case_globals)]

use super::Type;

/// One row of the table of built-in types.
pub(super) struct Builtin {
    pub name: &'static str,
    pub parents: &'static [Type],
    /// What its constructor takes.
    pub usage: &'static str,
    pub help: &'static str,
}

macro_rules! types {
    ($($name:ident $(: $($parent:ident),+)? = $takes:expr, $help:literal;)*) => {
        enum Position { $($name),* }

        $(
            #[doc = concat!($help $(, "\n\nParents:" $(, " [`", stringify!($parent), "`]")+)?)]
            pub const $name: Type = Type(Position::$name as u16);
        )*

        pub(super) const TABLE: &[Builtin] = &[$(Builtin {
            name: stringify!($name),
            parents: &[$($($parent),+)?],
            usage: $takes,
            help: $help,
        }),*];
    };
}

/// Declares the types in brackets, and then a link for each elementwise function of `tensor`.
macro_rules! types_and_functions {
    (
        [$($types:tt)*]
        unary { $($_u:ident, $_u_method:ident, $unary:ident: $_u_cost:ident, $unary_help:literal, $($_u_code:expr),+;)* }
        binary { $(
            $_b:ident, $_b_method:ident, $binary:ident: $_b_cost:ident, $binary_help:literal,
            |$left:ident, $right:ident| $($_b_code:expr),+;
        )* }
    ) => {
        types! {
            $($types)*
            $($unary: NumericFunctionLink = "vector", $unary_help;)*
            $($binary: NumericFunctionLink = concat!(stringify!($left), " ", stringify!($right)), $binary_help;)*
        }
    };
}

tensor::elementwise_functions! { types_and_functions, [
    Arg = "", "Groups the traits that say what a value is made from.";
    BoolArg: Arg = "", "A trait of values that are made from one Boolean.";
    FloatArg: Arg = "", "A trait of values that are made from one double.";
    Float32Arg: Arg = "", "A trait of values that are made from one 32-bit float.";
    IntArg: Arg = "", "A trait of values that are made from one integer.";
    HandleArg: Arg = "", "A trait of values that are made from one atom.";
    StringArg: Arg = "", "A trait of values that are made from one string.";
    ValueArg: Arg = "", "A trait of values that are made from one value.";
    VoidArg: Arg = "", "A trait of values that are made from nothing.";
    BoolVecArg: Arg = "", "A trait of values that are made from Booleans.";
    FloatVecArg: Arg = "", "A trait of values that are made from doubles.";
    Float32VecArg: Arg = "", "A trait of values that are made from 32-bit floats.";
    HandleVecArg: Arg = "", "A trait of values that are made from atoms.";
    StringVecArg: Arg = "", "A trait of values that are made from strings.";
    ValueVecArg: Arg = "", "A trait of values that are made from values.";
    Sig = "", "Groups the traits that say how a type behaves.";
    BooleanInputSig: Sig = "", "A trait of links that take bits.";
    BooleanOutputSig: Sig = "", "A trait of links that give bits.";
    CrispInputSig: BooleanInputSig = "", "A trait of links that take conditions.";
    CrispOutputSig: BooleanOutputSig = "", "A trait of links that are true or false.";
    NumericInputSig: Sig = "", "A trait of links that take numbers.";
    NumericOutputSig: Sig = "", "A trait of links that give numbers.";
    TypeInputSig: Sig = "", "A trait of links that take types.";
    TypeOutputSig: Sig = "", "A trait of links that describe a type.";
    OrderedSig: Sig = "", "A trait of links whose members have an order.";
    UnorderedSig: Sig = "", "A trait of links whose members have no order.";
    CollectionSig: Sig = "", "A trait of links that stand for a collection.";
    AlphaConvertibleSig: Sig = "", "A trait of links in which the names of bound variables do not count.";
    ConstraintSig: Sig = "", "A trait of links that check their members when they are stored.";
    HoardingSig: Sig = "", "A trait of containers that hold each content once.";
    StreamingSig: Sig = "", "A trait of values that give a new sample each time they are read.";
    Value = "", "Groups all atoms and all other values.";
    VoidValue: VoidArg, Value = "", "No value: the result of what is done only for its effect.";
    BoolValue: IntArg, BoolVecArg, Value = "bit ...", "An immutable vector of bits.";
    FloatValue: FloatVecArg, Value = "number ...", "An immutable vector of doubles.";
    Float32Value: Float32VecArg, Value = "number ...", "An immutable vector of 32-bit floats.";
    Float16Value: Float32Value = "number ...", "An immutable vector that is rounded to, and kept as, f16.";
    Bfloat16Value: Float32Value = "number ...", "An immutable vector that is rounded to, and kept as, bf16.";
    Scaled8Value: Float32Value = "number ...", "An immutable vector that is rounded to, and kept as, i8 multiples of one scale.";
    StringValue: StringVecArg, Value = "string ...", "An immutable vector of strings.";
    LinkValue: ValueVecArg, Value = "value ...", "An immutable vector of atoms and other values.";
    StreamValue: StreamingSig, LinkValue = "", "Groups the streams whose samples are LinkValues.";
    SectionValue: LinkValue = "head body", "A LinkValue of exactly two members.";
    FloatStream: StreamingSig, FloatValue = "", "Groups the streams whose samples are FloatValues.";
    RandomStream: IntArg, FloatStream = "length", "A stream of vectors of uniform numbers from 0 up to 1.";
    FormulaStream: HandleVecArg, FloatStream = "formula ...", "A stream of one formula's present vector, or of the first element of each of several.";
    ContainerValue: LinkValue = "", "Groups the values that items can be added to.";
    QueueValue: ContainerValue = "value ...", "A container of items in order. Listing an open one waits until it is closed.";
    UnisetValue: HoardingSig, ContainerValue = "value ...", "A container that holds each content once, in no promised order. Queries give these.";
    RelationalValue: HandleArg, UnisetValue = "", "Groups the containers that arrange their items by a relation.";
    GroupValue: RelationalValue = "relation [source]", "A container with a UnisetValue for each class of related items.";
    SortedValue: HandleVecArg, RelationalValue = "relation [source]", "A container in the relation's order. A strict relation drops later ties.";
    FutureStream: HandleVecArg, StreamValue = "atom ...", "A stream of each atom's present result, computed in a scratch frame.";
    FlatStream: HandleArg, ValueArg, StreamValue = "source", "A stream of the source's members, one at a time. After the last comes an empty sample.";
    ReadStream: HandleArg, StreamValue = "", "Not implemented. Ask a node for its `*-stream-*` instead.";
    StringStream: HandleArg, StringValue = "", "A stream of a text file's lines, which its `*-stream-*` gives.";
    OpenclDataValue: Value = "", "Groups the device values; also the type of an array of structs.";
    OpenclBoolValue: BoolValue, OpenclDataValue = "bit ...", "A device vector of Booleans, a byte each.";
    OpenclFloatValue: FloatValue, OpenclDataValue = "number ...", "A device vector of doubles. Kernels change it in place.";
    OpenclFloat32Value: Float32Value, OpenclDataValue = "number ...", "A device vector of 32-bit floats.";
    OpenclFloat16Value: Float32Value, OpenclDataValue = "number ...", "A device vector of 16-bit floats.";
    OpenclComplexValue: OpenclDataValue = "part ...", "A device vector of complex doubles, from real and imaginary parts in turn.";
    OpenclComplex32Value: OpenclDataValue = "part ...", "A device vector of complex 32-bit floats, from real and imaginary parts in turn.";
    OpenclInt8Value: FloatValue, OpenclDataValue = "integer ...", "A device vector of signed 8-bit integers.";
    OpenclInt16Value: FloatValue, OpenclDataValue = "integer ...", "A device vector of signed 16-bit integers.";
    OpenclInt32Value: FloatValue, OpenclDataValue = "integer ...", "A device vector of signed 32-bit integers.";
    OpenclInt64Value: FloatValue, OpenclDataValue = "integer ...", "A device vector of signed 64-bit integers.";
    OpenclUint8Value: FloatValue, OpenclDataValue = "integer ...", "A device vector of bytes, which a pointer to any struct takes too.";
    OpenclUint16Value: FloatValue, OpenclDataValue = "integer ...", "A device vector of unsigned 16-bit integers.";
    OpenclUint32Value: FloatValue, OpenclDataValue = "integer ...", "A device vector of unsigned 32-bit integers.";
    OpenclUint64Value: FloatValue, OpenclDataValue = "integer ...", "A device vector of unsigned 64-bit integers.";
    OpenclStringValue: StringValue, OpenclDataValue = "string ...", "Strings on a device: their UTF-8 bytes, and a buffer of offsets.";
    OpenclLinkValue: LinkValue, OpenclDataValue = "vector ...", "Ragged rows on a device: their numbers, and a buffer of offsets.";
    OpenclJobValue: SectionValue = "", "A kernel with its arguments, which opencl-call or a Section that is written makes.";
    Atom: Value = "", "Groups the nodes, the links and the spaces.";
    Frame: Atom = "", "Groups the spaces.";
    AtomSpace: Frame = "[name] parent ...", "A space that sees its parents, and keeps its changes to itself.";
    Node: Atom = "name", "An atom with a name. All types of node descend from it.";
    Link: Atom = "atom ...", "An atom with members. All types of link descend from it.";
    ConceptNode: Node = "name", "A thing or a kind of thing.";
    NumberNode: Node = "number ...", "A vector of doubles as an atom.";
    OrderedLink: OrderedSig, Link = "atom ...", "A link whose members have an order.";
    UnorderedLink: UnorderedSig, Link = "atom ...", "A link whose members have no order. Repeats count.";
    PredicateNode: Node = "name", "A relation, or a key for values.";
    EvaluatableLink: CrispOutputSig, Link = "", "Groups the conditions.";
    VirtualLink: EvaluatableLink = "", "Groups the conditions that a query computes and does not search for.";
    ExecutableLink: Link = "", "Groups the links that execute.";
    ListLink: CollectionSig, OrderedLink = "atom ...", "A sequence, such as the arguments of a relation or a call.";
    SetLink: CollectionSig, UnorderedLink = "atom ...", "A collection with no order. Repeats count.";
    MemberLink: OrderedSig, EvaluatableLink = "item set", "States membership. Executed outside a query, tests whether a Set holds the item.";
    SubsetLink: OrderedSig, EvaluatableLink = "part whole", "States inclusion. Executed outside a query, compares two Sets.";
    ContextLink: OrderedLink = "context atom", "States that something holds in a context.";
    TrueLink: OrderedSig, EvaluatableLink = "atom ...", "Executes its members, and is true.";
    FalseLink: OrderedSig, EvaluatableLink = "atom ...", "Executes its members, and is false.";
    AndLink: CrispInputSig, UnorderedSig, EvaluatableLink = "condition ...", "True if all are. In a query, joins clauses.";
    OrLink: CrispInputSig, UnorderedSig, EvaluatableLink = "condition ...", "True if any is. In a query, the union of its branches.";
    NotLink: CrispInputSig, UnorderedSig, EvaluatableLink = "condition", "True if the condition is not.";
    SequentialAndLink: OrderedSig, EvaluatableLink = "condition ...", "Tests in order, until one is false.";
    SequentialOrLink: CrispInputSig, OrderedSig, EvaluatableLink = "condition ...", "Tests in order, until one is true.";
    ChoiceLink: OrderedSig, EvaluatableLink = "pattern ...", "In a pattern, matches any of its members.";
    PresentLink: UnorderedSig, CollectionSig, ConstraintSig, EvaluatableLink = "clause ...", "True if the clauses are in the space. In a query, searches for them as plain data.";
    AbsentLink: PresentLink = "clause", "True if the clause has no match in the space.";
    AlwaysLink: PresentLink = "clause", "In a query, drops a group of rows unless all of them satisfy the clause.";
    ContinuationLink: EvaluatableLink = "call", "In a Satisfaction, makes a recursive call as a tail call.";
    EdgeLink: OrderedLink = "predicate arguments", "States a relation, usually of a List of two atoms.";
    LexicalNode: PredicateNode = "name", "A word or a label.";
    AnyNode: Node = "name", "A placeholder, such as the wild side of a marginal. In a query it is a constant.";
    Connector: OrderedLink = "label [direction]", "One end of a possible bond. Among a kernel's arguments, holds a scalar.";
    SexNode: LexicalNode = "name", "Says which connectors can be joined.";
    ConnectorDir: SexNode = "name", "The direction of a connector, such as + or -.";
    BondNode: LexicalNode = "name", "The label of a bond between connectors.";
    ConnectorSeq: OrderedLink = "connector ...", "Connectors in order; also a kernel's arguments.";
    ConnectorSet: UnorderedLink = "connector ...", "Connectors in no order.";
    ConnectorChoice: ChoiceLink = "connector ...", "Alternative connectors.";
    Section: OrderedLink = "germ connectors", "An atom with its connectors. Written to an OpenclNode, a kernel's name with its arguments.";
    ShapeLink: ConnectorSeq = "germ connector ...", "A Section with a variable in place of one connector's label.";
    CrossSection: Section = "label shape", "A Section, as seen from one of its connectors.";
    ItemNode: LexicalNode = "name", "A word, a token or an option.";
    ItemClassNode: LexicalNode = "name", "A class of items.";
    RuleTextNode: Node = "text", "The text of a rule, inside a Derivation.";
    DerivationLink: OrderedLink = "predicate text constant ...", "A rule that derives the facts of a relation. `define-rule` makes it.";
    TagNode: LexicalNode = "name", "A label. The short name Tag means TagLink.";
    TagLink: OrderedLink = "label atom", "Attaches a label to an atom.";
    VariableNode: AnyNode = "name", "Stands for one atom in a pattern or a function.";
    VariableList: ConnectorSeq = "variable ...", "Declares variables, in order.";
    VariableSet: ConnectorSet = "variable ...", "Declares variables, in the order in which the body has them.";
    GlobNode: VariableNode = "name", "Stands for a run of members: one or more, unless an Interval says otherwise.";
    NameNode: TagNode = "name", "Executes the expression that a Pipe has given this name.";
    QuoteLink: OrderedLink, ExecutableLink = "atom", "Makes an atom literal in a pattern, and holds back its execution once.";
    UnquoteLink: OrderedLink = "atom", "Inside a Quote, makes a part active again.";
    DontExecLink: OrderedLink, ExecutableLink = "atom", "Executes to its member, unexecuted.";
    LocalQuoteLink: DontExecLink = "link", "Makes a link literal, but not its members.";
    ReplacementLink: OrderedLink = "from to", "In a join, says what to put in place of an atom in the results.";
    ScopeLink: AlphaConvertibleSig, Section = "[declaration] body ...", "Binds variables. Scopes that differ only in their names are one atom.";
    GuardLink: ScopeLink = "[declaration] body ...", "A plain Scope, and the parent of RewriteLink.";
    RewriteLink: GuardLink = "[declaration] body ...", "A plain Scope, and the parent of PrenexLink.";
    PrenexLink: RewriteLink = "[declaration] body ...", "A plain Scope, and the parent of Lambda, Put, Rule and the joins.";
    LambdaLink: PrenexLink = "[declaration] body", "A function, which ExecutionOutput, Evaluation, Put and Filter apply.";
    PutLink: ExecutableLink, PrenexLink = "[declaration] body arguments", "Substitutes the arguments, and executes the result. Maps over a Set.";
    JoinLink: ExecutableLink, PrenexLink = "", "Groups MinimalJoin, UpperSet and MaximalJoin.";
    MinimalJoinLink: JoinLink = "[declaration] part ...", "The innermost atoms that contain all the parts.";
    UpperSetLink: JoinLink = "[declaration] part ...", "All atoms that contain all the parts.";
    MaximalJoinLink: JoinLink = "[declaration] part ...", "The outermost atoms that contain all the parts.";
    RuleLink: ExecutableLink, PrenexLink = "[declaration] pattern rewrite ...", "A rewriting that Filter applies.";
    VardeclOfLink: ExecutableLink = "rule", "A rule's declaration.";
    PremiseOfLink: VardeclOfLink = "rule [position]", "A rule's pattern, or one of its clauses, as a Lambda.";
    ConclusionOfLink: VardeclOfLink = "rule [position]", "One of a rule's rewrites, as a Lambda.";
    PatternLink: RuleLink = "", "Groups the links that hold a pattern to search for.";
    SatisfyingLink: ExecutableLink, PatternLink = "", "Groups Meet, Query, Satisfaction and Dual.";
    MeetLink: SatisfyingLink = "[declaration] body", "Searches the space, and gives each different grounding.";
    QueryLink: SatisfyingLink = "[declaration] body rewrite ...", "Searches the space, and fills in the rewrites for each grounding.";
    DualLink: SatisfyingLink = "data", "The Set of the stored patterns that match the data.";
    FreeLink: OrderedLink = "atom ...", "A plain link, and the parent of UniqueLink.";
    DeleteLink: ConstraintSig, ExecutableLink = "atom ...", "Extracts its members, unless links hold them, as soon as it has no free variable.";
    DeleteRecursiveLink: DeleteLink = "atom ...", "As Delete, and also extracts the links that contain them.";
    UniqueLink: ConstraintSig, FreeLink = "subject atom", "Binds its first member once. The parent of State, Define and their kin.";
    StateLink: UniqueLink = "subject state", "Replaces the other State of its subject.";
    DefineLink: UniqueLink = "name definition", "Gives a defined name its meaning. A second definition is an error.";
    PipeLink: UniqueLink = "name expression", "Gives a Name its expression. A second one is an error.";
    GrantLink: UniqueLink = "subject holder", "Grants its subject once. A rival gets the first grant back.";
    IdenticalLink: UnorderedSig, CollectionSig, ConstraintSig, VirtualLink = "atom ...", "Whether all are the same, unexecuted. In a query, unifies them.";
    EqualLink: UnorderedSig, CollectionSig, ConstraintSig, VirtualLink = "atom ...", "Whether all have the same result.";
    AlphaEqualLink: UnorderedSig, CollectionSig, ConstraintSig, VirtualLink = "atom ...", "Whether all results are the same but for the names of variables.";
    ExclusiveLink: UnorderedSig, CollectionSig, ConstraintSig, VirtualLink = "atom ...", "Whether all results differ.";
    IsClosedLink: UnorderedSig, CollectionSig, ConstraintSig, VirtualLink = "atom ...", "Whether no member has a free variable.";
    EvaluationLink: EvaluatableLink, EdgeLink, FreeLink = "predicate arguments", "Applies a grounded or defined predicate, or a Lambda. With a plain Predicate, states a relation.";
    TypeNode: BondNode = "type", "Exactly this type.";
    TypeInhNode: TypeNode = "type", "This type and its subtypes.";
    TypeCoInhNode: TypeNode = "type", "This type and its supertypes.";
    DefinedTypeNode: TypeNode = "name", "The type that a Define has given this name.";
    TypeChoice: TypeOutputSig, AlphaConvertibleSig, ChoiceLink = "type ...", "Any of these types.";
    TypeIntersectionLink: TypeChoice = "type ...", "All of these types at once. Joins a Glob's type and its Interval.";
    ArrowLink: TypeOutputSig, ConnectorSeq = "input ... output", "Describes the type of a function. Nothing checks it.";
    SignatureLink: TypeOutputSig, Connector = "shape", "The type of atoms with this shape, in which Types are wildcards.";
    SignNode: TypeNode = "type", "In a pattern, matches any atom of this type.";
    LinkSignatureLink: ExecutableLink, SignatureLink = "type argument ...", "Builds a link, a node or a value from executed arguments. In a Filter's pattern, takes one apart.";
    TypedVariableLink: AlphaConvertibleSig, Connector = "variable type", "Declares a variable with what it may stand for.";
    TypedAtomLink: UniqueLink = "atom type", "States an atom's type. A second one is an error.";
    IntervalLink: OrderedLink = "least most", "How many members a Glob takes. A negative most is no limit.";
    AnchorNode: Node = "name", "A known place to attach values and links to.";
    SimilarityLink: UnorderedLink = "a b", "States that two things are alike, in no order.";
    GreaterThanLink: NumericInputSig, VirtualLink = "a b", "Whether the first element of a is greater than that of b.";
    LessThanLink: NumericInputSig, VirtualLink = "a b", "Whether the first element of a is less than that of b.";
    SatisfactionLink: VirtualLink, SatisfyingLink = "[declaration] body", "Whether the body has a grounding in the space.";
    FunctionLink: ExecutableLink = "", "Groups the links that compute a result from their members.";
    BoolOpLink: BooleanInputSig, BooleanOutputSig, FunctionLink = "", "Groups BoolAnd, BoolOr and BoolNot.";
    BoolAndLink: BoolOpLink = "bits ...", "And, bit by bit. A shorter vector is padded with false.";
    BoolOrLink: BoolOpLink = "bits ...", "Or, bit by bit. A shorter vector is padded with false.";
    BoolNotLink: BoolOpLink = "bits", "Inverts each bit.";
    NumericFunctionLink: NumericInputSig, NumericOutputSig, FunctionLink = "", "Groups the functions of numbers.";
    FoldLink: FunctionLink = "", "Groups the links that combine any number of operands.";
    ArithmeticLink: NumericInputSig, NumericOutputSig, FoldLink = "", "Groups Plus, Minus, Times and Divide.";
    PlusLink: ArithmeticLink = "vector ...", "Adds. One element spreads, and a shorter vector is padded with 0.";
    MinusLink: PlusLink = "vector ...", "Subtracts, grouping to the right. Negates a lone operand.";
    TimesLink: ArithmeticLink = "vector ...", "Multiplies. One element spreads, and a shorter vector is padded with 1.";
    DivideLink: TimesLink = "vector ...", "Divides, grouping to the right. Inverts a lone operand.";
    MinLink: NumericFunctionLink = "vector ...", "The least at each position, up to the shortest length. One element does not spread.";
    MaxLink: NumericFunctionLink = "vector ...", "The greatest at each position, up to the shortest length. One element does not spread.";
    ImpulseLink: BooleanInputSig, NumericOutputSig, FunctionLink = "bits", "Bits as the numbers 0 and 1.";
    RandomNumberLink: NumericFunctionLink = "low high", "A uniform number between each pair of bounds.";
    AccumulateLink: NumericFunctionLink = "vector", "The sum of the elements; of bits, their count; of a LinkValue, the sum of its FloatValues.";
    DecimateLink: BooleanOutputSig, NumericOutputSig, FunctionLink = "mask vector", "The members of a vector or a link where the mask holds.";
    ElementOfLink: BooleanOutputSig, NumericOutputSig, FunctionLink = "positions vector", "The members at these positions, from 0. One member of a link comes bare.";
    TimeLink: NumericOutputSig, FunctionLink = "", "The seconds since 1970.";
    ValueOfLink: FunctionLink = "atom key [default]", "The value under a key. A stored executable atom is executed.";
    BoolValueOfLink: BooleanOutputSig, ValueOfLink = "atom key [default]", "As ValueOf, for operations on bits. As a condition, the first bit.";
    FloatValueOfLink: NumericOutputSig, ValueOfLink = "atom key [default]", "As ValueOf, for arithmetic.";
    StreamValueOfLink: NumericOutputSig, ValueOfLink = "atom key", "One sample of the stream under a key.";
    LiteralValueOfLink: ValueOfLink = "atom key [default]", "As ValueOf, but executes nothing that it finds.";
    AtomSpaceOfLink: ValueOfLink = "atom", "The space that holds an atom.";
    SizeOfLink: FloatValueOfLink = "atom ...", "The lengths of the members' results, added up.";
    TypeOfLink: ValueOfLink = "atom ...", "The Type of each member's result.";
    IncomingOfLink: ValueOfLink = "atom [type]", "The links that hold an atom.";
    KeysOfLink: ValueOfLink = "atom ...", "The keys under which the atoms have values.";
    IsKeyLink: VirtualLink = "atom ...", "Whether some member has been used as a key.";
    MessagesOfLink: ValueOfLink = "node ...", "The messages that the nodes answer.";
    IsMessageLink: VirtualLink = "atom ...", "Whether some member is a message that a node of the space answers.";
    CollectionOfLink: CollectionSig, FunctionLink = "[type] source", "Moves the source's members into a Set, or into a collection of this type.";
    SetValueLink: FunctionLink = "atom key [value] [arguments]", "Stores a result, and gives it. With a procedure and its arguments, stores a stream.";
    SetValueOnLink: SetValueLink = "atom key [value] [arguments]", "As SetValue, but gives the atom.";
    IncrementValueLink: FunctionLink = "atom key step", "Adds to the vector under a key in one atomic step, and gives the totals.";
    IncrementValueOnLink: IncrementValueLink = "atom key step", "As IncrementValue, but gives the atom.";
    ValueShimLink: NumericOutputSig, ExecutableLink = "", "Stands for a value inside a call. Scripts have no use for it.";
    DrainLink: ExecutableLink = "atom ...", "Executes its members in rotation, until one gives nothing.";
    SplitLink: CollectionOfLink = "[type] text", "Cuts a name or strings at white space.";
    JsonSplitLink: CollectionOfLink = "[type] text", "Parses JSON into LinkValues and StringValues.";
    FilterLink: FunctionLink = "pattern input", "Matches a type, a Lambda or a Rule against each member of its input.";
    ConcatenateLink: CollectionOfLink = "[type] source", "Opens one level of nested links or LinkValues.";
    ExecutionOutputLink: FunctionLink = "procedure arguments", "Calls a Lambda, a function link, or a defined or grounded procedure.";
    RandomChoiceLink: FunctionLink = "choice ...", "One of its members; or, of a List of weights and a List of choices, one by weight.";
    CondLink: NumericOutputSig, FunctionLink = "test branch ... [default]", "Executes the branch of the first test that holds.";
    SleepLink: NumericInputSig, FunctionLink = "seconds", "Waits.";
    ParallelLink: UnorderedLink, ExecutableLink = "job ...", "Starts a thread for each member, and waits for none.";
    ExecuteThreadedLink: ExecutableLink = "[threads] job ...", "Runs jobs on threads, and gives a queue of their results at once.";
    PureExecLink: ExecutableLink = "atom ...", "Executes its members in a scratch frame, or in a space that stands among them.";
    TriggerLink: ExecutableLink = "atom ...", "Executes its members as soon as it is built, and is never stored.";
    ObjectNode: Node = "name", "A plain node, and the parent of those that answer messages.";
    ProcedureNode: ObjectNode = "name", "A plain node, and the parent of those that can be called.";
    DefinedProcedureNode: ProcedureNode = "name", "A name for what a Define gives it.";
    GroundedProcedureNode: ProcedureNode = "name", "Names code outside Atomese, as in `scm: area` or `rust: area`.";
    SchemaNode: ProcedureNode = "name", "Names a function in data. It cannot be called.";
    DefinedSchemaNode: DefinedProcedureNode, SchemaNode = "name", "A name for the function or expression that a Define gives it.";
    GroundedSchemaNode: GroundedProcedureNode, SchemaNode = "name", "Names a function outside Atomese, as in `scm: area` or `rust: area`.";
    GroundedPredicateNode: PredicateNode, GroundedProcedureNode = "name", "Names a test outside Atomese, as in `scm: large?` or `rust: large`.";
    DefinedPredicateNode: PredicateNode, DefinedProcedureNode = "name", "A name for the condition that a Define gives it.";
    Column: ExecutableLink = "", "Groups the links that make columns.";
    SexprColumn: Column = "source", "A StringValue with the text of each member.";
    FloatColumn: Column = "source ...", "A FloatValue with the one number that each member gives.";
    LinkColumn: Column = "source ...", "A LinkValue with each member's result.";
    TransposeColumn: Column = "row ...", "Turns rows into a LinkValue of columns.";
    ForeignAst: Link = "atom ...", "A plain link, and the parent of the syntax trees.";
    SexprAst: ForeignAst = "text-or-member ...", "An s-expression, in which every word and every list is an atom.";
    DatalogAst: ForeignAst = "atom ...", "Holds a Datalog tree as a plain link, and parses nothing.";
    JsonAst: ForeignAst = "atom ...", "Holds a JSON tree as a plain link, and parses nothing.";
    PythonAst: ForeignAst = "atom ...", "Holds a Python tree as a plain link, and parses nothing.";
    DirectlyEvaluatableLink: Link = "atom ...", "The parent of the links whose own truth value cog-evaluate! gives.";
    ImplicationLink: OrderedLink, DirectlyEvaluatableLink = "premise conclusion", "States that one thing follows from another.";
    InheritanceLink: OrderedLink, DirectlyEvaluatableLink = "kind parent", "States that one thing is a kind of another.";
    AssociativeLink: OrderedLink = "a b", "States that one thing calls another to mind.";
    EquivalenceLink: UnorderedLink = "a b", "States that two things imply each other.";
    ExecutionLink: OrderedLink = "schema arguments result", "States what a function gives for some arguments.";
    SensoryNode: ObjectNode = "url", "The parent of the nodes that reach outside the process. It refuses messages.";
    StreamNode: SensoryNode = "url", "The parent of the nodes that are read and written. It refuses messages.";
    TextStreamNode: StreamNode = "url", "The parent of the nodes that read and write text. It refuses messages.";
    TextFileNode: TextStreamNode = "url", "A file at `file:///path`, read by the line and appended to through messages.";
    FileSysNode: TextStreamNode = "url", "Not implemented: it refuses messages.";
    UnixSocketNode: TextStreamNode = "url", "Not implemented: it refuses messages.";
    TcpSocketNode: TextStreamNode = "url", "Not implemented: it refuses messages.";
    TerminalNode: TextStreamNode = "url", "Not implemented: it refuses messages.";
    IRChatNode: TextStreamNode = "url", "Not implemented: it refuses messages.";
    OllamaNode: TextStreamNode = "url", "Not implemented: it refuses messages.";
    OpenclNode: StreamNode = "url", "A program on a device, at `opencl://PLATFORM:DEVICE/PATH`.";
    StorageNode: ObjectNode = "url", "The parent of the nodes that save and fetch atoms.";
    FileStorageNode: StorageNode = "path", "Storage in a text file.";
    ProxyNode: StorageNode = "name", "The parent of the nodes that pass storage requests on to their parts.";
    NullProxyNode: ProxyNode = "name", "Drops every request.";
    ReadThruProxyNode: ProxyNode = "name", "Sends each read to the next of its parts.";
    SequentialReadProxyNode: ProxyNode = "name", "Asks its parts in order, until one has the answer.";
    WriteThruProxyNode: ProxyNode = "name", "Sends each write to all its parts.";
    ReadWriteProxyNode: ProxyNode = "name", "Reads from its first part, and writes to its second.";
    WriteBufferProxyNode: WriteThruProxyNode = "name", "As WriteThruProxy, but gathers writes until a barrier or a timer.";
    CachingProxyNode: ProxyNode = "name", "As ReadThruProxy, unless memory has the answer.";
    DynamicDataProxyNode: ProxyNode = "name", "Answers a fetch with its own value under the key, or by calling the procedure there.";
    FetchValueOfLink: NumericOutputSig, ValueOfLink = "atom key storage [default]", "Fetches a value from storage, and gives it.";
    StoreValueOfLink: NumericOutputSig, ValueOfLink = "atom key storage", "Saves a value in storage, and gives it.";
    // The reference has none of the types below.
    MinElementLink: NumericFunctionLink = "vector", "The least element, passing over NaN.";
    MaxElementLink: NumericFunctionLink = "vector", "The greatest element, passing over NaN.";
    ArgMinLink: NumericFunctionLink = "vector", "The position of the first least element.";
    ArgMaxLink: NumericFunctionLink = "vector", "The position of the first greatest element.";
    RunningSumLink: NumericFunctionLink = "vector", "The sum up to each element.";
    WhereLink: NumericFunctionLink = "mask chosen other", "The second where the mask holds, and else the third.";
    RangeLink: NumericFunctionLink = "[type] [start] end [step]", "Evenly spaced numbers, short of the end.";
    FillLink: NumericFunctionLink = "[type] length number", "One number, repeated.";
    RandomVectorLink: NumericFunctionLink = "[type] length seed", "Uniform numbers from 0 up to 1, the same on every device.";
    BoolLessThanLink: NumericInputSig, BooleanOutputSig, FunctionLink = "a b", "A bit for each element: whether a is less than b.";
    BoolGreaterThanLink: NumericInputSig, BooleanOutputSig, FunctionLink = "a b", "A bit for each element: whether a is greater than b.";
    BoolEqualLink: NumericInputSig, BooleanOutputSig, FunctionLink = "a b", "A bit for each element: whether a equals b.";
    ConvertLink: NumericInputSig, NumericOutputSig, BooleanOutputSig, FunctionLink = "type vector", "The same numbers as another type of vector.";
    ReshapeLink: NumericOutputSig, BooleanOutputSig, FunctionLink = "extents vector", "The same elements with these extents, of which one may be -1.";
    AlongAxisLink: NumericFunctionLink = "axis reduction", "Takes a sum, a mean or an extreme along one axis.";
    OnDeviceLink: NumericOutputSig, BooleanOutputSig, FunctionLink = "device expression", "Computes an expression on the named device.";
    RedbStorageNode: StorageNode = "url", "Storage in an embedded, crash-safe database.";
    ValkeyStorageNode: StorageNode = "url", "Storage in a Valkey cluster.";
    CogStorageNode: StorageNode = "url", "The space of a server.";
    CogSimpleStorageNode: StorageNode = "url", "The same as CogStorageNode.";
    ValueLiteralLink: FunctionLink = "type atom ...", "A constant value, spelt in atoms. A value among the members of a link becomes one.";
    MeanLink: NumericFunctionLink = "vector", "The mean of the elements.";
    MatrixLink: NumericOutputSig, FunctionLink = "", "Groups the links that give matrices.";
    GatherLink: MatrixLink = "key [atoms] [default]", "The values under a key, as a matrix with a row for each atom.";
    ScatterLink: MatrixLink = "key matrix [atoms]", "Stores each row on its atom, or each entry on its link.";
    SparseMatrixLink: MatrixLink = "pattern [key] [position] [default]", "A matrix with an entry for each pair that a pattern's first two variables have.";
    IncidenceMatrixLink: MatrixLink = "links [key] [position] [default]", "A sparse matrix with a row for each link, and a column for each member.";
    SelectRowsLink: MatrixLink = "matrix atoms", "The rows of these atoms, in their order.";
    TransposeLink: MatrixLink = "matrix", "Rows for columns.";
    MatrixProductLink: MatrixLink = "a b [precision]", "The product of a sparse or dense matrix with a dense one, or of two sparse ones.";
    ByRowLink: MatrixLink = "sparse vector", "For each entry, its row's number in the vector.";
    ByColumnLink: MatrixLink = "sparse vector", "For each entry, its column's number in the vector.";
    SoftmaxLink: MatrixLink = "matrix", "The softmax of a vector, or of each row.";
    SortLink: MatrixLink = "vector", "The least first, and NaN last.";
    TopLink: MatrixLink = "vector k", "The k greatest numbers, with their atoms.";
    NearestLink: MatrixLink = "matrix query k [metric] [atoms]", "The k rows nearest to a vector, or to an atom's own. An IndexName may take the metric's place.";
    PageRankLink: MatrixLink = "graph [rounds] [damping] [tolerance] [restart]", "The rank of each node of a sparse matrix.";
    DistancesLink: MatrixLink = "graph atoms", "The fewest edges from any of the atoms to each node.";
    ComponentsLink: MatrixLink = "graph", "The number of each node's connected component.";
    MutualInformationLink: MatrixLink = "counts", "The pointwise mutual information of each entry, in bits.";
    PassMessagesLink: MatrixLink = "graph features [combine]", "What each node receives of the features along its incoming edges.";
    NarrowLink: MatrixLink = "matrix format", "The same dense rows, rounded to f16, bf16 or i8, and kept so.";
    SparseSumLink: MatrixLink = "a b", "The sum of two sparse matrices, with an entry wherever either has one.";
    UndirectedLink: MatrixLink = "graph combine", "The graph with each edge both ways. Two opposite edges give their sum, mean, max or min.";
    WithNodesLink: MatrixLink = "graph atoms", "The graph with these atoms among its nodes.";
    WeightedDistancesLink: MatrixLink = "graph atoms", "The length of the shortest path from any of the atoms to each node.";
    ShortestPathsLink: FunctionLink = "graph sources targets", "For each target, the nodes of a shortest path from the nearest source.";
    StrongComponentsLink: MatrixLink = "graph", "The number of each node's strongly connected component.";
    CoreNumbersLink: MatrixLink = "graph", "The greatest k for which each node is in the k-core.";
    TrianglesLink: MatrixLink = "graph", "The triangles that each node is in.";
    ClusteringLink: MatrixLink = "graph", "The local clustering coefficient of each node.";
    CommunitiesLink: MatrixLink = "graph [resolution] [rounds] [seed]", "The number of each node's community, by the Leiden algorithm.";
    ModularityLink: MatrixLink = "graph communities [resolution]", "The modularity of some communities.";
    BetweennessLink: MatrixLink = "graph [sample] [seed]", "The betweenness centrality of each node, exact or from so many sources.";
    RandomWalksLink: FunctionLink = "graph steps [repeats] [p] [q] [seed] [atoms]", "A table of random walks, with the bias of node2vec.";
    IndexNameNode: Node = "name", "The name of a vector index.";
    VectorIndexLink: OrderedLink = "name key", "An index of the vectors under a key. `create-index!` makes it.";
    RowsOfLink: FunctionLink = "matrix", "The atoms of the rows.";
    ColumnsOfLink: FunctionLink = "matrix", "The atoms of the columns.";
    WithAtomsLink: MatrixLink = "matrix rows [columns]", "The same dense numbers, with these atoms for the rows and the columns.";
    RowsAtLink: MatrixLink = "matrix indices", "The rows at these positions.";
    ScatterAddLink: MatrixLink = "rows indices count", "So many rows, each the sum of the given rows that have its position.";
    SliceLink: MatrixLink = "axis start end array", "The part of an array from one position of an axis to before another.";
    ConcatLink: MatrixLink = "axis array ...", "The arrays one after another along an axis.";
    LogSoftmaxLink: MatrixLink = "matrix", "The logarithm of the softmax, which never overflows.";
    CrossEntropyLink: MatrixLink = "logits targets", "For each row, minus its log-softmax at the position of its target.";
    PairScoresLink: MatrixLink = "queries table pairing [candidates]", "Each query's dot product with, or distance from, some rows of a table or all.";
    ExcludeLink: MatrixLink = "scores questions known", "The scores, with minus infinity for the known answers of each row's question.";
    DropoutLink: MatrixLink = "array rate [seed]", "Sets a share of the elements to 0 at random, and scales the others up.";
    SampleLink: MatrixLink = "extents bound [seed]", "Random whole numbers from 0 to below the bound.";
    ShuffleLink: MatrixLink = "matrix [seed]", "The rows in a random order.";
    BatchLink: MatrixLink = "size matrix", "In a loss that is being trained, the next rows of a shuffled matrix.";
    GradientLink: MatrixLink = "loss parameter ...", "The gradient of one number with respect to each of some parts of its formula.";
    StopGradientLink: MatrixLink = "array", "The same numbers, through which no gradient passes.";
    CustomGradientLink: MatrixLink = "forward backward input ...", "Calls forward with the inputs. Its gradient is what backward gives.";
    TrainLink: NumericOutputSig, FunctionLink = "loss parameters optimizer rate [decay] [steps] [seed]", "Lowers a loss by changing stored values, and gives its mean.";
    // The older dialect.
    GetLink: MeetLink = "[declaration] body", "As Meet, with the results in a Set. Older dialect.";
    BindLink: QueryLink = "[declaration] body rewrite ...", "As Query, with the results in a Set; executes its rewrite at every depth. Older dialect.";
    MapLink: FilterLink = "pattern input", "As Filter, whose pattern may be any Scope or an ImplicationScope. Older dialect.";
    TruthValueOfLink: NumericOutputSig, FunctionLink = "atom", "An atom's truth value. Older dialect.";
    StrengthOfLink: NumericOutputSig, FunctionLink = "atom ...", "The mean of each atom's truth value. Older dialect.";
    ConfidenceOfLink: NumericOutputSig, FunctionLink = "atom ...", "The confidence of each atom's truth value. Older dialect.";
    CountOfLink: NumericOutputSig, FunctionLink = "atom ...", "The count of each atom's truth value. Older dialect.";
    SetTVLink: FunctionLink = "atom truth", "Sets an atom's truth value from two or three numbers, and gives it. Older dialect.";
    TruthValue: FloatValue = "", "Groups the truth values of the older dialect.";
    SimpleTruthValue: TruthValue = "mean confidence", "A truth value, as stv makes.";
    CountTruthValue: TruthValue = "mean confidence count", "A truth value with a count, as ctv makes.";
]}
