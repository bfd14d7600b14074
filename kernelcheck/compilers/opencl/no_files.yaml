# A Clang virtual file system with nothing in it, so that scanned source can include no file.
{ "version": 0, "fallthrough": false, "roots": [] }
