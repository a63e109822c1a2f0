// An extension module for the scripts in this folder.
#include <Python.h>
#include <pthread.h>
#include <time.h>

static double thread_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noipa)) static void burn_in_c(double seconds) {
  for (const double end = thread_seconds() + seconds; thread_seconds() < end;) {
    for (volatile int step = 0; step < 200000; ++step) continue;
  }
}

static PyObject* native_burn(PyObject* Py_UNUSED(module), PyObject* seconds) {
  burn_in_c(PyFloat_AsDouble(seconds));
  Py_RETURN_NONE;
}

static PyObject* native_call(PyObject* Py_UNUSED(module), PyObject* function) {
  Py_XDECREF(PyObject_CallNoArgs(function));
  Py_RETURN_NONE;
}

// Each callback gets a thread state of its own, and between them the thread has none.
static void* foreign_thread(void* function) {
  for (int round = 0; round < 10; ++round) {
    burn_in_c(0.01);
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_XDECREF(PyObject_CallNoArgs(function));
    PyGILState_Release(state);
  }
  return NULL;
}

static PyObject* native_call_from_thread(PyObject* Py_UNUSED(module), PyObject* function) {
  pthread_t thread;
  PyThreadState* state = PyEval_SaveThread();
  pthread_create(&thread, NULL, foreign_thread, function);
  pthread_join(thread, NULL);
  PyEval_RestoreThread(state);
  Py_RETURN_NONE;
}

static PyObject* native_frame(PyObject* Py_UNUSED(module), PyObject* Py_UNUSED(arguments)) {
#if PY_MINOR_VERSION == 10
  return PyLong_FromVoidPtr(PyThreadState_Get()->frame);
#elif PY_MINOR_VERSION <= 12
  return PyLong_FromVoidPtr(PyThreadState_Get()->cframe->current_frame);
#else
  return PyLong_FromVoidPtr(PyThreadState_Get()->current_frame);
#endif
}

static PyObject* native_peek(PyObject* Py_UNUSED(module), PyObject* address) {
  return PyLong_FromVoidPtr(*(void**)PyLong_AsVoidPtr(address));
}

// Burns while one word of memory has another value.
static PyObject* native_burn_with(PyObject* Py_UNUSED(module), PyObject* arguments) {
  unsigned long address, value;
  double seconds;
  if (!PyArg_ParseTuple(arguments, "kkd", &address, &value, &seconds)) return NULL;
  volatile unsigned long* word = (unsigned long*)address;
  const unsigned long before = *word;
  *word = value;
  burn_in_c(seconds);
  *word = before;
  Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit_native(void) {
  static PyMethodDef methods[] = {{"burn", native_burn, METH_O},
                                  {"call", native_call, METH_O},
                                  {"call_from_thread", native_call_from_thread, METH_O},
                                  {"frame", native_frame, METH_NOARGS},
                                  {"peek", native_peek, METH_O},
                                  {"burn_with", native_burn_with, METH_VARARGS},
                                  {NULL}};
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", NULL, -1, methods};
  return PyModule_Create(&module);
}
