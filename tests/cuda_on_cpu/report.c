// What the stand-in tells its user: faults on standard error, and events in a log of JSON lines.
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sysexits.h>
#include <unistd.h>

#include "driver.h"

static int log_file = -1;

void fault(const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "cuda-on-cpu: %s\n", message);
    _exit(EX_SOFTWARE);
}

void open_log(const char *path) {
    log_file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (log_file < 0) fault("cannot open the log %s: %s", path, strerror(errno));
}

bool is_logging(void) { return log_file >= 0; }

void log_event(const char *event, const char *format, ...) {
    if (!is_logging()) return;
    char fields[8192], line[sizeof fields + 128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fields, sizeof fields, format, arguments);
    va_end(arguments);
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    int length = sprintf(line, "{\"process\": %d, \"thread\": \"%s\", \"event\": \"%s\"%s}\n", getpid(), thread,
                         event, fields);
    // One write to a line keeps apart the lines of processes that share the log.
    if (write(log_file, line, length) != length) fault("cannot write the log: %s", strerror(errno));
}
