def test_a_clone_takes_over_the_lead(led, either_door, tmp_path):
    other = led.clone(tmp_path / "other")
    other.do("add_operator", handle="ana")
    either_door(other)
    assert other.do("get_settings")["leader"] == led.do("get_settings")["leader"]
    other.cli("take-over")
    assert other.do("get_settings")["leader"] not in (None, led.do("get_settings")["leader"])
