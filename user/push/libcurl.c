#include "push/libcurl.h"

#include "base/error.h"

#include <dlfcn.h>

#define REMEDY "install libcurl (Debian and Ubuntu: libcurl4)"

bool libcurl_load(struct libcurl *curl, GError **error)
{
    void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);

    if (!library)
        return fail(error, "pushing needs libcurl: %s; " REMEDY, dlerror());
#define FIND(name)                                                                                 \
    curl->name = dlsym(library, "curl_" #name);                                                    \
    if (!curl->name)                                                                               \
        return fail(error, "libcurl.so.4 has no curl_" #name "; " REMEDY);
    LIBCURL_FUNCTIONS(FIND)
#undef FIND
    CURLcode code = curl->global_init(CURL_GLOBAL_DEFAULT);
    return code == CURLE_OK ||
           fail(error, "libcurl cannot start: %s; " REMEDY, curl->easy_strerror(code));
}
