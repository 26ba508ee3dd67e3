# workflowcheck follows calls into the runtime, and there finds the garbage
# collector's goroutines. They change no result.
decls:
  runtime.mallocgc: false
