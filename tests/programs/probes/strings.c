// The C library's hand-written string functions take another path for each alignment and length.
#include <wchar.h>

#include "probes/expect.h"

enum { kLongest = 70, kAlignments = 16 };

static void check_bytes(char* text, char* copy, size_t length) {
  memset(text, 'a', length);
  text[length] = '\0';
  CHECK(strlen(text) == length && strnlen(text, 9) == (length < 9 ? length : 9));
  CHECK(stpcpy(copy, text) == copy + length && strcmp(copy, text) == 0);
  CHECK(memcmp(memmove(copy, text, length), text, length) == 0);
  CHECK(strncasecmp(copy, text, length) == 0 && strspn(text, "ab") == length);
  for (size_t at = 0; at < length; ++at) {
    text[at] = '/';
    CHECK(strchr(text, '/') == text + at && strrchr(text, '/') == text + at);
    CHECK(memchr(text, '/', length) == text + at && memrchr(text, '/', length) == text + at);
    CHECK(strcspn(text, "/.") == at && strncmp(text, copy, length) < 0);
    text[at] = 'a';
  }
}

OPAQUE static void check_wide(wchar_t* text, size_t length) {
  wmemset(text, L'a', length);
  text[length] = L'\0';
  CHECK(wcslen(text) == length && wcschr(text, L'/') == NULL);
  CHECK(wcsrchr(text, L'a') == (length > 0 ? text + length - 1 : NULL));
}

int main(void) {
  _Alignas(64) static char bytes[2][128];
  _Alignas(64) static wchar_t wide[128];
  for (size_t offset = 0; offset < kAlignments; ++offset) {
    for (size_t length = 0; length < kLongest; ++length) {
      check_bytes(bytes[0] + offset, bytes[1] + length % kAlignments, length);
      check_wide(wide + offset, length);
    }
  }
  return 0;
}
