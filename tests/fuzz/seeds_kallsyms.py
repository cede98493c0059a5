import sys
from pathlib import Path

Path(sys.argv[1], "lists").write_text(
    "ffffffff81000000 T _stext\nffffffff81000000 T start\nffffffff81100000 T _etext\n"
    "ffffffffc0000000 t read\t[ext4]\nffffffffc0001000 d key\t[ext4]\n"
    "ffffffffc0100000 t bpf_trampoline_1\t[bpf]\n"
    "\0ext4 8192 1 - Live 0xffffffffc0000000 (E)\n")
