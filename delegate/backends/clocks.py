"""The processor's governor, frequencies and temperature, where the system gives them."""

from delegate.backends.place import Place

_CORES = "devices/system/cpu/cpu[0-9]*"
_COOLING = "class/thermal/cooling_device*"


class Clocks:
    """Sample it as a run goes on."""

    def __init__(self, place: Place) -> None:
        self._texts = place.system_files
        self._kilohertz: set[int] = set()
        self._millidegrees: list[int] = []
        self._limits = self._numbers(f"{_CORES}/cpufreq/scaling_max_freq")
        self._throttles = sum(self._numbers(f"{_CORES}/thermal_throttle/*_throttle_count"))
        self.throttling = ""

    def _numbers(self, pattern: str) -> list[int]:
        return [int(text) for text in self._texts(pattern).values() if text.isdecimal()]

    def sample(self) -> None:
        self._kilohertz.update(self._numbers(f"{_CORES}/cpufreq/scaling_cur_freq"))
        self._millidegrees += sorted(self._numbers("class/thermal/thermal_zone*/temp"))[-1:]
        kinds = self._texts(f"{_COOLING}/type")
        for path, state in self._texts(f"{_COOLING}/cur_state").items():
            kind = kinds.get(path.removesuffix("cur_state") + "type", "")
            if state != "0" and "freq" in kind:  # Not a fan.
                self.throttling = f"{kind} was slowed down to cool it"
        if sum(self._numbers(f"{_CORES}/cpufreq/scaling_max_freq")) < sum(self._limits):
            self.throttling = "the CPU's highest frequency was lowered"
        if sum(self._numbers(f"{_CORES}/thermal_throttle/*_throttle_count")) > self._throttles:
            self.throttling = "the CPU slowed down to cool"

    def facts(self) -> dict[str, str]:
        governors = set(self._texts(f"{_CORES}/cpufreq/scaling_governor").values())
        facts = {"governor": ", ".join(sorted(governors))}
        for name, values, unit in (
            ("frequency", self._kilohertz, "MHz"),
            ("temperature", self._millidegrees, "°C"),
        ):
            ends = dict.fromkeys(round(end(values) / 1000) for end in (min, max) if values)
            facts[name] = f"{' to '.join(map(str, ends))} {unit}" if ends else ""
        return {name: fact for name, fact in facts.items() if fact}
