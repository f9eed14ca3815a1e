"""The app in Firefox and WebKit, which Playwright cannot drive as a system installs them."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from alchemy_app.web.page import export_page
from alchemy_env import make_game
from browsing import MY_MOVE, deal, kinds_played, saved_game


def program(*names):
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"install {names[0]}")


def firefox(_stack):
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)  # so that it calls nobody
    options.set_preference("network.proxy.type", 0)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


@contextmanager
def virtual_screen():
    with subprocess.Popen([program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


def webkit(stack):
    driver, variables = program("WebKitWebDriver"), {"DISPLAY": stack.enter_context(virtual_screen())}
    variables |= {"WEBKIT_DISABLE_COMPOSITING_MODE": "1", "NO_AT_BRIDGE": "1"}
    return webdriver.WebKitGTK(service=webdriver.WebKitGTKService(driver, env=os.environ | variables))


@pytest.fixture(params=[firefox, webkit])
def driver(request, monkeypatch):
    monkeypatch.setenv("SE_OFFLINE", "true")
    with ExitStack() as stack:
        yield stack.enter_context(request.param(stack))


def test_a_game_of_each_kind_and_its_review(address, driver, tmp_path):
    wait = WebDriverWait(driver, 300, 0.05, [StaleElementReferenceException]).until

    def find(selector):
        return wait(lambda _: driver.find_element(By.CSS_SELECTOR, selector))

    def click(selector):
        wait(lambda _: find(selector).click() or True)

    def see(selector, words):
        wait(lambda _: words in find(selector).text)

    def sit_down(game, seed):
        deal(tmp_path, game, seed)
        driver.get(address)
        click(".files a")
        Select(find("[data-key=Speed]")).select_by_visible_text("Instant")

    driver.set_window_size(1280, 800)
    sit_down(make_game("duel"), 3)
    find("[data-key=Hint]").send_keys("H")
    click("button.marked")
    see(".task", "3 actions left")
    assert find(".zone").value_of_css_property("background-color").replace("rgba", "rgb").startswith("rgb(233, 226")

    sit_down(make_game("opus", cards="market", goal="salt"), 2)
    click("[data-key=offer]")
    click("[data-key^='give hand']")
    click("[data-key=Propose]")
    see(".message", "Your offer: Player 1")
    assert kinds_played(tmp_path)[:2] == ["give", "propose"]
    while find(MY_MOVE) and not driver.find_elements(By.CSS_SELECTOR, ".task .over"):
        favourites = "[data-key=Fast-forward]:not(.idle)", ".choices button.legal[data-kind]", "button.legal[data-kind]"
        click(next(each for each in favourites if driver.find_elements(By.CSS_SELECTOR, each)))
    click("a.primary")
    find(".graph .line")
    assert driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")

    export_page(saved_game(tmp_path), tmp_path / "game.html", 1, True)
    driver.get((tmp_path / "game.html").as_uri())
    find(".graph .line")
    assert Select(find("[data-key=View]")).first_selected_option.text == "Player 1: greedy-v0"
    see(".rivals", "hidden")
    click("[aria-label='Next move']")
    driver.refresh()
    see(".task", "move 2 of")
    find("[data-key=View]").send_keys("All")
    wait(lambda _: "hidden" not in find(".rivals").text)
    click("[aria-label='Last move']")
    see(".task", "has won")
