#include "views/top/screen.h"

#include "base/fd.h"
#include "base/text.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>

#define ESCAPE 27
#define ESCAPE_DELAY_MS 50
#define FORM_FEED 12

/* The tag `screen` is ncurses' own. */
struct display {
    SCREEN *curses;
    pid_t guard;
    int guard_fd;
};

static const char *capability(const char *name)
{
    const char *text = tigetstr(name);

    return text && (intptr_t)text != -1 ? text : "";
}

/*
 * No handler sees SIGKILL, and none can be trusted after a crash. So a child waits on a pipe, and
 * restores the terminal if the pipe closes without a byte.
 */
static _Noreturn void guard(int pipe_fd, const struct termios *modes, const char *reset)
{
    sigset_t all;
    char word;

    sigfillset(&all);
    sigdelset(&all, SIGTTOU); /* it must not take the modes from a shell that has them back */
    sigprocmask(SIG_SETMASK, &all, NULL);
    if (read(pipe_fd, &word, 1) == 0) {
        fd_write_all(STDOUT_FILENO, reset, strlen(reset));
        tcsetattr(STDOUT_FILENO, TCSANOW, modes);
    }
    _exit(0);
}

static void start_guard(screen *s, const struct termios *modes)
{
    g_autofree char *reset = g_strconcat(capability("sgr0"), capability("rmkx"),
                                         capability("cnorm"), capability("rmcup"), NULL);
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    s->guard = fork();
    if (s->guard == 0) {
        /* It must not keep the BPF programs attached. */
        dup2(ends[0], STDIN_FILENO);
        closefrom(STDERR_FILENO + 1);
        guard(STDIN_FILENO, modes, reset);
    }
    close(ends[0]);
    s->guard_fd = ends[1];
}

screen *screen_open(void)
{
    struct termios modes;

    if (!isatty(STDIN_FILENO) || tcgetattr(STDOUT_FILENO, &modes) != 0 ||
        g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return NULL;
    /* All of our output is UTF-8, whatever sudo has left of the locale. */
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "");
    SCREEN *curses = newterm(NULL, stdout, stdin);
    if (!curses)
        return NULL;

    g_autoptr(screen) s = g_new(screen, 1);
    *s = (screen){curses, -1, -1};
    if (!*capability("cup"))
        return NULL;
    start_guard(s, &modes);
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    return g_steal_pointer(&s);
}

void screen_close(screen *s)
{
    if (!s)
        return;
    endwin();
    delscreen(s->curses);
    if (s->guard > 0 && fd_write_all(s->guard_fd, "", 1))
        waitpid(s->guard, NULL, 0);
    if (s->guard_fd >= 0)
        close(s->guard_fd);
    g_free(s);
}

void screen_begin(screen *s, int *width, int *height)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col &&
        is_term_resized(size.ws_row, size.ws_col))
        resizeterm(size.ws_row, size.ws_col);
    erase();
    *width = COLS;
    *height = LINES;
}

void screen_line(screen *s, int row, enum screen_style style, const char *text)
{
    static const attr_t attributes[] = {
        [SCREEN_STRONG] = A_BOLD, [SCREEN_FAINT] = A_DIM, [SCREEN_SELECTED] = A_REVERSE};
    g_autoptr(GString) line = g_string_new(NULL);
    /* With no UTF-8 locale, curses would show "µs" as " s". */
    g_autofree char *in_ascii = MB_CUR_MAX == 1 ? g_str_to_ascii(text, "C") : NULL;

    text_append_cell(line, in_ascii ? in_ascii : text, COLS);
    attrset((int)attributes[style]);
    mvaddstr(row, 0, line->str);
}

void screen_show(screen *s)
{
    refresh();
}

int screen_key(screen *s)
{
    static const int keys[][2] = {
        {ERR, SCREEN_NO_KEY},        {'\n', SCREEN_ENTER},
        {'\r', SCREEN_ENTER},        {KEY_ENTER, SCREEN_ENTER},
        {KEY_RIGHT, SCREEN_ENTER},   {ESCAPE, SCREEN_BACK},
        {KEY_LEFT, SCREEN_BACK},     {KEY_BACKSPACE, SCREEN_BACK},
        {KEY_UP, SCREEN_UP},         {'k', SCREEN_UP},
        {KEY_DOWN, SCREEN_DOWN},     {'j', SCREEN_DOWN},
        {KEY_PPAGE, SCREEN_PAGE_UP}, {KEY_NPAGE, SCREEN_PAGE_DOWN},
        {KEY_HOME, SCREEN_HOME},     {KEY_END, SCREEN_END},
    };
    int key = getch();

    if (key == FORM_FEED)
        clearok(curscr, TRUE);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (keys[i][0] == key)
            return keys[i][1];
    return key;
}
