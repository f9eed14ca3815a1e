import nbformat
from playwright.sync_api import expect

from alchemy_agents.analysis.report import as_page
from alchemy_agents.analysis.sampling import play_games
from browsing import fits_a_phone


def test_the_viewer_works_inside_a_report_that_loads_nothing(page, tmp_path):
    record = play_games("duel", ["greedy", "random"], 2, max_turns=2)[0]
    viewer = nbformat.v4.new_output("display_data", {"text/html": record._repr_html_()})
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=[viewer])])
    (file := tmp_path / "report.html").write_text(as_page(notebook, "greedy"), "utf-8")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(file.as_uri())
    frame = page.frame_locator("iframe")
    frame.get_by_role("slider").press("End")
    expect(frame.get_by_role("slider")).to_have_value(str(len(record.actions)))
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
    assert fits_a_phone(page)
