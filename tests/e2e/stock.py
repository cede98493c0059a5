"""Stock programs, each with work to do, for the tests and figures of unwinding."""
import sys
from pathlib import Path

CLANG = "/usr/bin/clang"


def sqlite3(rows):
    return ["sqlite3", ":memory:", f"""
        CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n
            LIMIT {rows}) SELECT i, hex(randomblob(12)) AS name, i * 7919 % 1000 AS kind FROM n;
        CREATE INDEX by_name ON t(name);
        SELECT count(*) FROM (SELECT kind, max(name) FROM t GROUP BY kind);
        SELECT count(*) FROM t AS a JOIN t AS b USING (name) WHERE a.name LIKE '%A1%';"""]


def python3(seconds):
    return [sys.executable, "-c", f"""if True:
        import hashlib, json, re, time, zlib
        while time.process_time() < {seconds}:
            text = json.dumps([{{"n": n, "s": str(n) * 5}} for n in range(3000)])
            sorted(json.loads(text), key=lambda row: row["s"])
            re.findall(r"(\\d)\\1+", text)
            hashlib.sha256(zlib.compress(text.encode())).digest()"""]


def node(seconds):
    return ["node", "-e", f"""
        const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
        while (process.cpuUsage().user < {seconds} * 1e6) {{
            const rows = Array.from({{length: 5000}}, (_, i) => ({{x: Math.random(), s: 'k' + i}}));
            JSON.parse(JSON.stringify(rows.sort((a, b) => a.x - b.x))).filter(r => /1+2/.test(r.s));
            fib(24);
        }}"""]


def clang(folder, kinds):
    """A C++ compile of about half a second for each kind of container, after the headers."""
    source = Path(folder) / "containers.cc"
    source.write_text("""
        #include <algorithm>
        #include <map>
        #include <string>
        #include <unordered_map>
        #include <vector>
        template <int N> struct Key { std::string text; };
        template <int N> int use(std::vector<Key<N>> keys) {
            std::map<std::string, Key<N>> sorted;
            std::unordered_map<std::string, Key<N>> hashed;
            std::stable_sort(keys.begin(), keys.end(),
                             [](auto &a, auto &b) { return a.text < b.text; });
            for (auto &key : keys) sorted[key.text] = hashed[key.text] = key;
            return sorted.size() + hashed.size();
        }
    """ + "".join(f"template int use(std::vector<Key<{n}>>);\n" for n in range(kinds)))
    return [CLANG, "-O2", "-c", source, "-o", Path(folder) / "containers.o"]
