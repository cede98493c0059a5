import sys
from pathlib import Path

Path(sys.argv[1], "name").write_text(" a (deleted)\n2000-1000 r-xp 00000000 00:00 0 [vdso]\n")
