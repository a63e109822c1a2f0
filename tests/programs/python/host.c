// Embeds the interpreter, with the module of native.c built in, and runs its argument.
#include "native.c"

__attribute__((noipa)) static int run_in_host(const char* code) {
  PyImport_AppendInittab("native", PyInit_native);
  Py_Initialize();
  return PyRun_SimpleString(code) | Py_FinalizeEx();
}

int main(int count, char** words) {
  return count != 2 || run_in_host(words[1]) != 0;
}
