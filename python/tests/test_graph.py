"""Atoms, values, queries and rules."""

import copy
import pickle
import xml.etree.ElementTree as ElementTree

import numpy
import pandas
import pytest

import atomese
from atomese import fact, link, node

HOSTILE = '<script>alert("x")</script> & $a$ \x1b[2J ") (Concept "b'


def test_atoms_are_equal_by_content(db):
    added = db.add_fact("sold", "ann", node(7, "item"), "bob")
    same = link("Edge", node("sold", "Predicate"), link("List", "ann", node("7", "Item"), "bob"))
    assert added == same and len({added, same}) == 1 and same in db
    assert [member.type for member in added.members] == ["PredicateNode", "ListLink"]
    assert pickle.loads(pickle.dumps(added)) == copy.deepcopy(added) == added
    assert db.incoming("ann") == [added.members[1]] and db.count_atoms() == 6


def test_a_removed_atom_can_be_added_again(db):
    edge = db.add_fact("knows", "ann", "bob")
    assert not db.remove("ann") and db.remove("ann", recursive=True)
    assert edge not in db and edge.members[1].members[0].name == "ann"
    db.set(edge, "years", 2)
    assert db.get(fact("knows", "ann", "bob"), "years") == 2


@pytest.mark.parametrize("value", [1.5, "text", True, [1.0, 2.0], ["a", "b"], [True, False], [], [[1.0, 2.0], "a"], node("x")])
def test_a_value_comes_back(db, value):
    db.set("ann", "key", value)
    assert db.get("ann", "key") == value and db.values("ann") == {"key": value}
    db.set("ann", "key", None)
    assert db.get("ann", "key", "none") == "none"


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "float16", "float32", "complex64", "bool"])
def test_an_array_keeps_its_shape_and_elements(db, dtype):
    array = numpy.arange(6).reshape(2, 3).astype(dtype)
    db.set("ann", "key", array)
    array[0, 0] = 1
    stored = db.get("ann", "key")
    assert stored.dtype == dtype and stored.tolist() == numpy.arange(6).reshape(2, 3).astype(dtype).tolist()


def test_bad_values_change_nothing(db):
    for value, error in [(2**53 + 1, ValueError), ({"a": 1}, TypeError), ([1, None], TypeError), (b"x", TypeError)]:
        with pytest.raises(error):
            db.set("ann", "key", value)
    with pytest.raises(atomese.NotFoundError, match="atomese.node"):
        db.get("ann", "key")
    assert db.count_atoms() == 0


def test_queries_take_parameters(people):
    text = "(select (?b ?age) (knows ,who ?b) (optional (value ?b \"age\" ?age)) #:order-by ?b)"
    table = people.query(text, who="ann")
    assert table.fetchall() == list(table) == [("bob", 41.0), ("cy", None)]
    assert (table.columns, len(table), table[-1], table["b"]) == (["b", "age"], 2, ("cy", None), ["bob", "cy"])
    assert table.fetchone(atoms=True) == (node("bob"), 41.0)
    assert people.query(text, who=numpy.str_("cy")).to_dict() == {"b": ["dee"], "age": [None]}
    assert people.query(text, who=HOSTILE).fetchone() is None

    among = people.query("(select (?b) (row ,names ?a) (knows ?a ?b) #:order-by ?b)", names=["bob", "cy", "nobody"])
    assert among.column() == ["cy", "dee"]
    assert "step" in people.explain(text, who="ann").columns


def test_a_wrong_query_names_its_place(people):
    text = "(select (?a) (know ?a _))"
    with pytest.raises(atomese.QueryError, match="did you mean `knows`") as caught:
        people.query(text)
    assert text[slice(*caught.value.span)] == "(know ?a _)"
    with pytest.raises(atomese.QueryError, match="who"):
        people.query("(select (?b) (knows ,who ?b))")
    with pytest.raises(TypeError, match="'who' cannot be NoneType"):
        people.query("(select (?b) (knows ,who ?b))", who=None)


def test_an_integer_is_not_taken_for_a_name_in_silence(db):
    db.add_edges([(17, 18)])
    text = "(select (?b) (edge ,a ?b))"
    with pytest.raises(atomese.QueryError, match='give the text "17"'):
        db.query(text, a=17)
    assert [db.query(text, a=given).column() for given in ("17", 17.0, 19)] == [["18"], [], []]


def test_rules_stay_current_and_have_proofs(people):
    people.define_rule("(define-rule (reaches ?x ?y) (knows ?x ?y))")
    rule = people.define_rule("(define-rule (reaches ?x ?z) (reaches ?x ?y) (knows ?y ?z))")
    count = "(select ((count)) (reaches _ ?y) (reaches ?x ?y))"
    assert people.query(count).fetchone() == (6,) and len(people.rules("reaches")) == 2
    proof = people.why("(reaches ,a ,b)", a="ann", b="dee")
    assert proof.steps[-1].statement == '(reaches "ann" "dee")' and "digraph" in proof.to_dot()
    assert people.why('(reaches "dee" "ann")') is None
    assert people.to_networkx("reaches").number_of_edges() == 6
    people.remove(rule)
    assert people.query(count).fetchone() == (4,) and people.materialize("reaches") == 4


def test_frames_keep_their_changes(people):
    with people.frame() as frame:
        frame.remove("cy", recursive=True)
        frame.set("ann", "age", 31)
        assert frame.query("(select ((count)) (knows ?a ?b))").fetchone() == (1,)
        assert (frame.get("ann", "age"), people.get("ann", "age")) == (31, 30)
    assert frame.closed and "cy" in people


def test_functions_are_called_and_their_exceptions_come_back(people):
    people.create_function("is_short", lambda atom: len(atom.name) < 3)
    meet = """(Meet (TypedVariable (Variable "x") (Type 'Concept))
                    (And (Present (Variable "x")) (Evaluation (GroundedPredicate "py: is_short") (List (Variable "x")))))"""
    assert people.execute(meet) == [node("cy")]

    failure = KeyError("mine")

    def fail(atom):
        raise failure

    people.create_function("is_short", fail)
    with pytest.raises(KeyError) as caught:
        people.execute(meet)
    assert caught.value is failure
    with pytest.raises(atomese.NotFoundError):
        people.execute('(ExecutionOutput (GroundedSchema "py: os.getpid") (List))')


def test_scheme_shares_the_graph(people, capsys):
    assert people.run_scheme('(define n 2) (display "hi") (list n (Concept "new") (select (?x) (knows "cy" ?x)))')[2][0] == ("dee",)
    assert "new" in people and people.run_scheme("(expt n 80)") == 2**80
    with pytest.raises(atomese.ScriptError, match="<python>:2"):
        people.run_scheme('(display "!")\n(car 1)')
    assert capsys.readouterr().out == "hi!"


def test_names_stay_text_in_notebooks(db):
    db.add_fact(HOSTILE, HOSTILE, "b")
    db.add_fact("sold", HOSTILE, "b", "c")
    db.set(HOSTILE, "x", [1, 2])
    db.define_rule("(define-rule (copy ?a ?b) (?r ?a ?b))".replace("?r", ",r"), r=HOSTILE)
    table = db.query("(select (?a) (copy ?a _))")
    pictures = [db.neighbourhood(HOSTILE, 2), db.why("(copy ?a ?b)")]
    tables = [table, db.gather("x"), db.sparse_matrix(HOSTILE)]
    for markup in [shown._repr_svg_() for shown in pictures] + [shown._repr_html_() for shown in tables]:
        tree = ElementTree.fromstring(markup)
        assert not any("script" in element.tag for element in tree.iter())
        assert "<script>alert(" in "".join(tree.itertext())
    assert not any("\x1b" in repr(shown) for shown in tables)


@pytest.mark.parametrize("name", [numpy.float64(2**53), numpy.float32(-(2**24))])
def test_a_float_that_may_be_a_rounded_id_is_no_name(db, name):
    with pytest.raises(atomese.DataError, match="lost its last digits"):
        db.add_nodes(pandas.DataFrame({"name": [name]}))
    db.add_nodes(pandas.DataFrame({"name": [name / 2], "size": [1]}))
    assert db.query('(select (?x) (value ?x "size" _))').column() == [str(int(name / 2))]
