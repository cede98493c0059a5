#include "cli/push_options.h"

#include "base/clock.h"

#define DEFAULT_TIMEOUT (30 * SECOND)
#define DEFAULT_QUEUE_KIB 32768
#define LARGEST_QUEUE_KIB (16 << 20)

struct push_flags {
    enum push_source source;
    struct pusher_options options;
    credentials *environment;
    GPtrArray *labels;
    GPtrArray *omitted;
    const char *queue_size;
    const char *retry_for;
    int64_t timeout;
    struct cli_option *table;
};

static const char *url_option(const push_flags *flags)
{
    return flags->source == PUSH_FILES ? "url" : "push";
}

push_flags *push_flags_new(enum push_source source)
{
    push_flags *flags = g_new0(push_flags, 1);
    struct pusher_options *options = &flags->options;
    const struct cli_option now = {"now", 0, NULL,
                                   "date the profiles now, not when they were taken",
                                   .flag = &options->stamp_now};
    const struct cli_option queue = {"queue-size", 0, "KIB",
                                     "how much may wait for the server (32768)",
                                     .text = &flags->queue_size};

    flags->source = source;
    const struct cli_option table[] = {
        {url_option(flags), 0, "URL", "send to this Pyroscope server",
         .text = &options->server.url},
        {"service", 0, "NAME", "the service_name there", .text = &options->service},
        {"label", 0, "KEY=VALUE", "add a label to all that is sent; may be repeated",
         .list = &flags->labels},
        {"omit-label", 0, "KEY", "do not send this label of the samples; may be repeated",
         .list = &flags->omitted},
        {"credentials", 0, "FILE", "read OPSCOPE_PUSH_* from here, not from the environment",
         .text = &options->server.credentials_file},
        {"ca-file", 0, "FILE", "trust these certificates, not the system's",
         .text = &options->server.ca_file},
        {"retry-for", 0, "TIME",
         source == PUSH_FILES ? "give up when nothing has gone through for this long (30s)"
                              : "how long to go on sending after the recording ends (30s)",
         .text = &flags->retry_for},
        source == PUSH_FILES ? now : queue,
        {NULL},
    };
    flags->table = g_memdup2(table, sizeof table);
    flags->timeout = DEFAULT_TIMEOUT;
    options->server.otherwise = flags->environment = credentials_take_from_environment();
    return flags;
}

void push_flags_free(push_flags *flags)
{
    if (!flags)
        return;
    g_clear_pointer(&flags->labels, g_ptr_array_unref);
    g_clear_pointer(&flags->omitted, g_ptr_array_unref);
    credentials_free(flags->environment);
    g_free(flags->table);
    g_free(flags);
}

const struct cli_option *push_options(push_flags *flags)
{
    return flags->table;
}

static bool refuse_stray_options(const push_flags *flags, GError **error)
{
    for (const struct cli_option *option = flags->table; option->name; option++)
        if ((option->text && *option->text) || (option->list && *option->list))
            return fail_usage(error, "--%s is only for pushing; add --push URL", option->name);
    return true;
}

static void log_line(const char *message)
{
    cli_note("%s", message);
}

bool push_flags_open(push_flags *flags, pusher **sender, GError **error)
{
    struct pusher_options *options = &flags->options;
    uint64_t kib = DEFAULT_QUEUE_KIB;

    *sender = NULL;
    if (!options->server.url && flags->source == PUSH_RECORDING)
        return refuse_stray_options(flags, error);
    if (!options->server.url || !options->service)
        return fail_usage(error, "pushing needs both --%s URL and --service NAME",
                          url_option(flags));
    if ((flags->retry_for &&
         !cli_parse_duration("--retry-for", flags->retry_for, &flags->timeout, error)) ||
        (flags->queue_size &&
         !cli_parse_number("--queue-size", flags->queue_size, 1, LARGEST_QUEUE_KIB, &kib, error)))
        return false;
    options->labels = flags->labels;
    options->omitted = flags->omitted;
    options->queue_size = flags->source == PUSH_FILES ? SIZE_MAX : kib << 10;
    *sender = pusher_new(options, log_line, error);
    return *sender != NULL;
}

int64_t push_flags_timeout(const push_flags *flags)
{
    return flags->timeout;
}

bool push_report(struct push_totals totals, GError **error)
{
    g_autofree char *sent = push_amount_text(totals.sent);
    g_autofree char *dropped = push_amount_text(totals.dropped);

    if (totals.dropped.requests)
        return fail(error, "pushed %s and dropped %s", sent, dropped);
    if (totals.sent.requests)
        cli_note("pushed %s", sent);
    else
        cli_note("pushed nothing: there were no samples");
    return true;
}
