"""JUnit XML, which CI services show as test results. A suite is a student, and a test is a check."""

from collections.abc import Iterable
from xml.etree import ElementTree

from grader.model.messages import Translator
from grader.model.result import Result
from grader.output import view


def junit_xml(results: Iterable[Result], translator: Translator) -> bytes:
    root = ElementTree.Element("testsuites")
    for result in results:
        student = view.printable(result.student)
        suite = ElementTree.SubElement(root, "testsuite", name=student)
        for item in view.items(result, translator):
            # GitLab drops tests that share a name, even across suites.
            case = ElementTree.SubElement(suite, "testcase", classname=student, name=f"{item.id} [{student}]")
            if item.status != "passed":
                tag = "failure" if not item.is_pending else "error" if result.has_fault else "skipped"
                summary = f"{item.points} {item.message}".partition("\n")[0]
                ElementTree.SubElement(case, tag, message=summary).text = item.explanation
    for element in (root, *root):
        for count, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(count, str(len(list(element.iter(tag)))))
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
