// A kernel's printf, as NVIDIA's driver does it. The text is formatted with no lock held and nothing allocated, since a
// bad pointer makes it leave by a signal.
#include "print.h"
#include "runner.h"
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Conversions past this many values are printed as they are written.
enum { MOST_VALUES = 32 };

// A ring, in which new text overwrites the oldest. The counts are of all bytes ever.
typedef struct {
  char text[PRINT_BUFFER_BYTES];
  atomic_size_t printed, flushed;
} Output;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Output outputs[DEVICE_COUNT];

// One call of printf.
typedef struct {
  char text[16 << 10];
  size_t length;
  const char *values;
  size_t offset;
  int value_count;
} Printer;

void flush_printed(int device) {
  Output *output = &outputs[device];
  if (output->flushed == output->printed)
    return;
  pthread_mutex_lock(&lock);
  size_t end = output->printed,
         at = end - output->flushed > PRINT_BUFFER_BYTES ? end - PRINT_BUFFER_BYTES : output->flushed;
  while (at < end) {
    size_t offset = at % PRINT_BUFFER_BYTES, to_edge = PRINT_BUFFER_BYTES - offset;
    ssize_t written = write(STDOUT_FILENO, output->text + offset, end - at < to_edge ? end - at : to_edge);
    // Node may have made its standard output non-blocking.
    if (written >= 0)
      at += written;
    else if (errno == EAGAIN)
      poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
    else if (errno != EINTR)
      break;
  }
  output->flushed = end;
  pthread_mutex_unlock(&lock);
}

static void move_to_output(Printer *printer) {
  Output *output = &outputs[current_runner()->grid->function->module->device];
  pthread_mutex_lock(&lock);
  size_t start = output->printed;
  for (size_t i = 0; i < printer->length; i++)
    output->text[(start + i) % PRINT_BUFFER_BYTES] = printer->text[i];
  output->printed += printer->length;
  pthread_mutex_unlock(&lock);
  printer->length = 0;
}

static void put(Printer *printer, const char *text, size_t length) {
  for (size_t i = 0; i < length; i++) {
    if (printer->length == sizeof printer->text)
      move_to_output(printer);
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
  if (!*letter || !strchr("diouxXcpsaAeEfFgG", *letter) || options + modifiers > LONGEST ||
      printer->value_count >= MOST_VALUES) {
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
  move_to_output(&printer);
  return printer.value_count;
}
