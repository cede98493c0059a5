/* What variables_library.c exports. */
#pragma once

/* The program gets its own copy of these two, by a copy relocation. */
extern const char *volatile library_current;
extern struct library_state {
    long padding;
    const char *volatile text;
} library_state;

void library_publish(const char *text);
