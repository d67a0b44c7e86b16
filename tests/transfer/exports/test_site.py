from mustered.server import static_site


def test_an_address_is_withheld_however_markdown_spells_it(ws):
    ws.new(description=r"bo\@example.com, cy&#64;example.com and di@example\.com")
    page = dict(static_site.render(ws.do("export_workspace")))["WEB-1.html"].decode()
    assert "(address withheld), (address withheld) and (address withheld)" in page
