"""Pair lists, morph file names and subject tables resolve to the right subjects."""

import cProfile

import pytest

from morphlab import InputError
from morphlab.datasets.groups import read_subject_groups
from morphlab.datasets.index import SubjectIndex
from morphlab.datasets.pairs import read_morph_directory, read_pair_list


def create_files(directory, paths):
    for path in paths:
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).touch()
    return directory


@pytest.fixture
def index(tmp_path):
    names, files = ("001", "002", "=Zoë <b>", "Ann Lee"), ("1-neutral.jpg", "2-smiling.jpg")
    return SubjectIndex(create_files(tmp_path / "people", [f"{name}/{file}" for name in names for file in files]))


def read_entries(content, index):
    path = index.directory.parent / "list.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_pair_list(path, index)


def get_names(entries):
    return [[subject.name for subject in entry.subjects] for entry in entries]


@pytest.mark.parametrize(
    "text",
    [
        "001,002\nAnn Lee,001",
        "\ufeffa;b\r\n001;002\r\n\r\nAnn Lee;001\r\n;\r\n",
        "My pairs\n\nfirst\tsecond\n001\t002\nann lee\t001\n",
        '# a note\n001   002\n"Ann Lee" 001\n',
        "1, 2\nAnn Lee , 1\n",
        "people\\001\\1-neutral.jpg,people\\002\\1-neutral.jpg\nAnn Lee/1-neutral.JPG,./001/1-neutral.jpg\n",
        "n,a,b\n1,001/1-neutral.jpg,002/1-neutral.jpg\n2,Ann Lee,001/1-neutral.jpg\n",
    ],
)
def test_pair_list_dialects(index, text):
    assert get_names(read_entries(text, index)) == [["001", "002"], ["Ann Lee", "001"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [("x,y\n", "names two subjects"), ("001,002".encode("utf-16"), "CSV UTF-8"), ("1,2,1\n2,1,2\n", "More than two")],
)
def test_unreadable_pair_list_reports_cause(index, content, message):
    with pytest.raises(InputError, match=message):
        read_entries(content, index)


def test_invalid_rows_are_reported_with_line_numbers(index):
    unknown, same, valid = read_entries("a,b\n001,nobody\n\n001,001\n001,002\n", index)
    assert (unknown.location, same.location, valid.problem) == ("line 2", "line 4", None)
    assert "'nobody'" in unknown.problem
    assert same.problem == "Both photos are of 001."


def test_named_photo_is_morphed_and_other_photo_is_probe(index):
    subject = read_entries("001/2-smiling.jpg,002", index)[0].subjects[0]
    assert (subject.photo.name, subject.probe.name) == ("2-smiling.jpg", "1-neutral.jpg")


def test_morph_file_names_identify_subjects(index, tmp_path):
    directory = create_files(tmp_path / "morphs", ["Ann_Lee+001.jpg", "morph_001-vs-002_v1.png", "whose.jpg"])
    entries = read_morph_directory(directory, index)
    assert get_names(entries) == [["Ann Lee", "001"], ["001", "002"], []]
    assert entries[0].morph == directory / "Ann_Lee+001.jpg"
    assert (entries[2].location, entries[2].problem.endswith("it names 0.")) == ("whose.jpg", True)


def test_subject_table_column_is_found_by_token(index, tmp_path):
    path = tmp_path / "people.csv"
    path.write_text("id;face_gender\n1;male\n2;Male\n=Zoë <b>;female\n", "utf-8")
    assert read_subject_groups(path, "gender", index) == {"001": "male", "002": "male", "=Zoë <b>": "female"}
    with pytest.raises(InputError, match="needs one column called age"):
        read_subject_groups(path, "age", index)


def create_index(tmp_path, names, *templates):
    return SubjectIndex(
        create_files(tmp_path / "subjects", [path.format(name) for name in names for path in templates])
    )


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize(
    "template",
    [
        ",a,b\n0,{1},{3}\n1,{4},{2}\n2,{5},{1}\n",
        "0,{1},{3}\n1,{4},{2}\n2,{5},{1}\n",
        "1,{1},{3}\n2,{4},{2}\n3,{5},{1}\n",
        "{1},{3},1\n{4},{2},0\n{5},{1},1\n",
        "1 {1} {3} 1\n2 {4} {2} 1\n3 {5} {1} 1\n",
        "fold;first;second;Label\n2;{1};{3};2\n2;{4};{2};3\n5;{5};{1};2\n",
        "index,a,b\n1,1.0,3.0\n2,4.0,2.0\n3,5.0,1.0\n",
    ],
)
def test_index_and_label_columns_are_ignored(tmp_path, template, width):
    names = [f"{number:0{width}}" for number in range(6)]
    entries = read_entries(template.format(*names), create_index(tmp_path, names[1:], "{}.jpg"))
    assert get_names(entries) == [[names[1], names[3]], [names[4], names[2]], [names[5], names[1]]]


def test_index_column_does_not_replace_unknown_names(index):
    with pytest.raises(InputError, match="names two subjects"):
        read_entries("1,002,x\n2,001,y\n", index)


@pytest.mark.parametrize(
    ("row", "expected_photos"),
    [
        ("aligned/001_03.png,aligned/002_03.png,out/morph_001_002.png", ["001_03.jpg", "002_03.jpg"]),
        ("D:\\data\\smiling\\001_08.jpg,/home/ann/neutral/002_03.JPG", ["001_08.jpg", "002_03.jpg"]),
    ],
)
def test_foreign_paths_are_matched_by_stem(tmp_path, row, expected_photos):
    index = create_index(tmp_path, ["001", "002"], "neutral/{}_03.jpg", "smiling/{}_08.jpg")
    assert [subject.photo.name for subject in read_entries(row, index)[0].subjects] == expected_photos


def test_stem_shared_by_roles_selects_reference(tmp_path):
    index = create_index(tmp_path, ["001", "002"], "reference/{}.jpg", "probe/{}.jpg")
    subjects = read_entries("aligned/001.png,C:/x/probe/002.png", index)[0].subjects
    assert [subject.photo.parent.name for subject in subjects] == ["reference", "probe"]


def test_ambiguous_stem_or_other_subjects_photo_is_rejected(tmp_path):
    create_files(tmp_path / "subjects", ["Ada/3.jpg"])
    index = create_index(tmp_path, ["Ada", "Ben", "Cy"], "{}/1.jpg")
    entries = read_entries("/x/Ada/1.png,/x/Ben/1.png\naligned/1.png,Cy\nBen/3.jpg,Cy\n", index)
    assert get_names(entries) == [["Ada", "Ben"], [], []]


@pytest.mark.parametrize("names", [("Ann_Lee", "Ben"), ("001", "002")])
def test_lfw_rows_select_numbered_photos(tmp_path, names):
    index = create_index(tmp_path, names, "{0}/{0}_0001.jpg", "{0}/{0}_0002.jpg")
    text = "10\t300\n{0}\t1\t2\n{0}\t2\t{1}\t1\n{0}\t1\t{1}\t7\n".format(*names)
    mated, pair, missing = read_entries(text, index)
    assert mated.problem == f"Both photos are of {names[0]}."
    assert [subject.photo.stem for subject in pair.subjects] == [f"{names[0]}_0002", f"{names[1]}_0001"]
    assert "0 photos with the number '7'" in missing.problem


def test_numbers_under_other_headers_are_not_photo_numbers(index):
    assert get_names(read_entries("a,age,b,age\nAnn Lee,24,001,31\n", index)) == [["Ann Lee", "001"]]


def test_nested_morphs_are_found_and_unsupported_ones_reported(index, tmp_path):
    paths = ["001_002/morph.png", "morphs/opencv/002-001.jpg", "x/001-002.psd"]
    entries = read_morph_directory(create_files(tmp_path / "morphs", paths), index)
    assert [entry.location for entry in entries] == paths
    assert get_names(entries) == [["001", "002"], ["002", "001"], []]


def test_matching_cost_is_independent_of_subject_count(tmp_path):
    def count_calls(subject_count):
        index = create_index(tmp_path / str(subject_count), [f"s{number}" for number in range(subject_count)], "{}.jpg")
        with cProfile.Profile() as profile:
            assert [subject.name for subject in index.match_name("morph_s1-vs-s9")] == ["s1", "s9"]
        return sum(entry.callcount for entry in profile.getstats())

    assert count_calls(1000) <= 2 * count_calls(10)


def test_numeric_morph_name_is_not_read_as_subject_and_photo(tmp_path):
    index = create_index(tmp_path, ["1", "2"], "{}/1.jpg", "{}/2.jpg")
    assert [subject.name for subject in index.match_name("1_2")] == ["1", "2"]
