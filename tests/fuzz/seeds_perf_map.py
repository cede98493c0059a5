import sys
from pathlib import Path

Path(sys.argv[1], "map").write_text(
    "0 10 JS:*fib /srv/fib.js:1:13\n0x7f0000001000 0x40 void a.B.run(int[])\r\n"
    "100 8 std::map<std::basic_string<char>, std::vector<long, a<b> > >::operator<<[abi:x].cold\n"
    "ffffffffffffff00 100 <T as U>::f::<fn() -> V>")
