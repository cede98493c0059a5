"""The systemd unit's capabilities on Debian's kernels, whose default perf_event_paranoid is 3."""
import pytest

import service_unit

FEWEST = service_unit.capabilities()
WITH_DROP_IN = FEWEST + service_unit.capabilities(service_unit.PARANOID)


@pytest.mark.parametrize("paranoia, granted, works", [(2, FEWEST, True), (3, FEWEST, False),
                                                      (3, WITH_DROP_IN, True)])
def test_only_the_default_paranoia_needs_the_drop_in(guest, paranoia, granted, works):
    result = guest.run(f"""
        trap 'sysctl -w kernel.perf_event_paranoid=3' EXIT
        sysctl -w kernel.perf_event_paranoid={paranoia}
        chmod 777 . && cp /bin/private-service .
        start_target util-setpriv --reuid=1234 --regid=1234 --clear-groups ./private-service
        util-setpriv {" ".join(service_unit.confinement(granted))} \\
            opscope record -o out.pb.gz -d 1s -p $target
    """, check=works)
    if works:
        assert service_unit.findings(result.profile("out")) == service_unit.EVERYTHING
    else:
        assert result.status == 1 and "perf_event_paranoid" in result.stderr
