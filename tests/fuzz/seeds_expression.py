"""One input for each part of the grammar, and some statements."""
import sys
from pathlib import Path

SEEDS = ["debug_query_string:str", "key=*(server+0x520)->136->-8:chars[16]", "a->b.c[3]:func",
         "'file.c'::ns::name:i64", "**a+8:x16", "SELECT \"t\".a, -1.5e3, E'\\'', $a$é$a$ -- it's\n"]

for number, seed in enumerate(SEEDS):
    Path(sys.argv[1], str(number)).write_text(seed)
