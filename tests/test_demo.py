from pathlib import Path

from openmeta import Lab


def test_the_demo_ends_with_a_report_made_from_pulled_runs(command):
    status, out, _ = command("demo")
    report = Path(out.strip())
    assert status == 0
    page = report.read_text()
    assert page.count("<svg") == 3 and "A dozen datasets only illustrate" in page
    with Lab(report.parent / "demo-cache") as reader:
        results = reader.sql("SELECT dataset, flow, origin, accuracy FROM results")
    assert len(results) == 39 and results["origin"].str.startswith("127.0.0.1:").all()
    accuracy = results.set_index(["dataset", "flow"])["accuracy"]
    assert accuracy["led7", "j48"] > accuracy["led7", "oner"] + 0.2 > accuracy["led7", "zeror"] + 0.2
    assert "diabetes-progression" in page
