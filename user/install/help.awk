# Turns the output of `opscope COMMAND --help` into a section of scdoc.

function escaped(text) {
    gsub(/[\\*_]/, "\\\\&", text)
    return text
}

# scdoc gives a meaning to the first character of a line, so empty bold text goes before it.
function paragraph(text) {
    text = escaped(text)
    return text ~ /^[-.#;|[\]`]/ ? "**" text : text
}

function literal(is_on) {
    if (is_on != in_literal)
        print is_on ? "\n```" : "```\n"
    in_literal = is_on
}

BEGIN { print "## opscope " command "\n" }

/^Options:$/ { literal(0); in_options = 1; next }

in_options && /^(  -., |      )--/ {
    sub(/^ +/, "")
    help = match($0, /  +/) ? substr($0, RSTART + RLENGTH) : ""
    count = split(RSTART ? substr($0, 1, RSTART - 1) : $0, words, " ")
    print ""
    for (i = 1; i <= count; i++)
        printf(words[i] ~ /^-/ ? "*%s*%s" : "_%s_%s", escaped(words[i]), i < count ? " " : "\n")
    if (help != "")
        print "\t" paragraph(help)
    next
}

in_options && /^ / { sub(/^ +/, ""); print "\t" paragraph($0); next }

/^(Usage:|  )/ {
    literal(1)
    sub(/^(Usage: |       |  )/, "")
    gsub(/\\/, "&&")
    print
    next
}

{ literal(0); print paragraph($0) }

END { literal(0); print "" }
