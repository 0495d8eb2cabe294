// A kernel's printf. It takes no lock and allocates nothing, since a bad pointer makes it leave by a signal.
#include "arena.h"
#include "services.h"
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
  char text[16 << 10];
  size_t length;
  const char *values;
  size_t offset;
  int value_count;
} Printer;

// Node may have made its standard output non-blocking.
static void flush(Printer *printer) {
  for (size_t done = 0; done < printer->length;) {
    ssize_t written = write(STDOUT_FILENO, printer->text + done, printer->length - done);
    if (written >= 0)
      done += written;
    else if (errno == EAGAIN)
      poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
    else if (errno != EINTR)
      break;
  }
  printer->length = 0;
}

static void put(Printer *printer, const char *text, size_t length) {
  for (size_t i = 0; i < length; i++) {
    if (printer->length == sizeof printer->text)
      flush(printer);
    printer->text[printer->length++] = text[i];
  }
}

static void *take(Printer *printer, void *value, size_t size) {
  printer->offset = round_up(printer->offset, size) + size;
  printer->value_count++;
  return memcpy(value, printer->values + printer->offset - size, size);
}
#define TAKE(type) (*(type *)take(printer, &(type){0}, sizeof(type)))

// `format` is at a percent sign. Returns what follows the conversion.
static const char *convert(Printer *printer, const char *format) {
  size_t options = strspn(format + 1, "-+ #0123456789.*"), modifiers = strspn(format + 1 + options, "hlzjt");
  const char *letter = format + 1 + options + modifiers;
  enum { LONGEST = 16 };
  if (!*letter || !strchr("diouxXcpsaAeEfFgG", *letter) || options + modifiers > LONGEST) {
    put(printer, "%", 1);
    return format + 1 + (format[1] == '%');
  }
  bool is_integer = strchr("diouxX", *letter);
  char specifier[LONGEST * 12], *end = specifier, text[8 << 10];
  for (const char *at = format; at < (is_integer ? letter : letter - modifiers); at++) {
    int given = *at == '*' ? TAKE(int) : 0;
    if (*at != '*')
      *end++ = *at;
    else if (given < 0 && end[-1] == '.')
      end--;
    else
      end += sprintf(end, "%d", given);
  }
  sprintf(end, "%c", *letter);
  int length;
  if (is_integer && modifiers > 0 && letter[-1] != 'h')
    length = snprintf(text, sizeof text, specifier, TAKE(int64_t));
  else if (is_integer || *letter == 'c')
    length = snprintf(text, sizeof text, specifier, TAKE(int));
  else if (*letter == 's' || *letter == 'p')
    length = snprintf(text, sizeof text, specifier, TAKE(void *));
  else
    length = snprintf(text, sizeof text, specifier, TAKE(double));
  put(printer, text, length < 0 ? 0 : (size_t)length < sizeof text ? (size_t)length : sizeof text - 1);
  return letter + 1;
}

int print_formatted(const char *format, const char *values) {
  if (!format)
    return -1;
  Printer printer = {.values = values};
  while (*format) {
    size_t plain = strcspn(format, "%");
    put(&printer, format, plain);
    format = format[plain] ? convert(&printer, format + plain) : format + plain;
  }
  flush(&printer);
  return printer.value_count;
}
