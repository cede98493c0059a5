# libiberty has the demanglers. libdebuginfod is loaded only when there is a server to ask.
PACKAGES += liblzma libzstd
EXTRA_LIBS += -liberty -ldl
