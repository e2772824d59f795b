import pytest

from gpuamelia.readers.vcf_header import definitions, parse_structured_line


@pytest.mark.parametrize(
    ("line", "values"),
    [
        ('##INFO=<Number=A,Description="a, ID=b>",ID=AF>', {"Number": "A", "Description": "a, ID=b>", "ID": "AF"}),
        (r'##INFO=<ID=X,Description="say \"a,b\" \\">', {"ID": "X", "Description": 'say "a,b" \\'}),
        ('##INFO=<ID=X, Number=1, Description="">\r', {"ID": "X", "Number": "1", "Description": ""}),
        ("##INFO=<ID=X,Values=[a, b],Y,Z=>", {"ID": "X", "Values": "[a, b]", "Y": "", "Z": ""}),
    ],
)
def test_values(line, values):
    assert parse_structured_line(line) == ("INFO", values)


@pytest.mark.parametrize("line", ["##fileformat=VCFv4.2", "##command=filter -e AF=<0.1", "#CHROM", ""])
def test_other_lines(line):
    assert parse_structured_line(line) is None


def test_the_first_definition_holds():
    header = ["##contig=<length=5,ID=1>", "##contig=<ID=1,length=6>", "##contig=<length=7>", "##INFO=<ID=2>"]
    assert definitions(header, "contig") == {"1": {"ID": "1", "length": "5"}}
