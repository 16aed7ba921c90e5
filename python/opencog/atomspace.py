"""Atoms, values, spaces and types, and a constructor for each type, such as `ConceptNode` and `Concept`."""

import typing as _typing

from ._atoms import Atom as Atom, AtomSpace as AtomSpace, tvkey as tvkey
from ._constructors import add_link as add_link, add_node as add_node, constructors as _constructors
from ._spaces import (
    create_child_atomspace as create_child_atomspace,
    get_thread_atomspace as get_thread_atomspace,
    pop_thread_atomspace as pop_thread_atomspace,
    push_thread_atomspace as push_thread_atomspace,
    set_thread_atomspace as set_thread_atomspace,
)
from ._types import (
    begin_type_decls as begin_type_decls,
    decl_type as decl_type,
    end_type_decls as end_type_decls,
    get_type as get_type,
    get_type_name as get_type_name,
    is_a as is_a,
    regenerate_types as regenerate_types,
    type_decl_context as type_decl_context,
    typedict as typedict,
    types as types,
)
from ._values import (
    BoolValue as BoolValue,
    FloatValue as FloatValue,
    LinkValue as LinkValue,
    QueueValue as QueueValue,
    StringValue as StringValue,
    TruthValue as TruthValue,
    UnisetValue as UnisetValue,
    Value as Value,
    VoidValue as VoidValue,
)

createBoolValue = BoolValue
createFloatValue = FloatValue
createLinkValue = LinkValue
createQueueValue = QueueValue
createStringValue = StringValue
createTruthValue = TruthValue
createUnisetValue = UnisetValue
createVoidValue = VoidValue

for _name, _function in _constructors().items():
    globals().setdefault(_name, _function)

if _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Callable[..., Atom]: ...
