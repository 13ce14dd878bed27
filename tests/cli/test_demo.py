"""The demo's settings. `project/test_install` runs the demo itself."""

from cli.demo_servers import write_addresses
from suggestry.storage.notices import NoticeSettings


def test_links_lead_to_the_ports_that_the_servers_got(site):
    site.home.folder()
    write_addresses(site.home, api=8001, ui=3001)
    assert site.home.section("notices", NoticeSettings).ui_url == "http://127.0.0.1:3001"
    assert site.home.settings.mail.base_url == "http://127.0.0.1:8001"
