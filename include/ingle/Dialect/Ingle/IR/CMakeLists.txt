ingle_tablegen(IngleDialect.td
  IngleDialect.h.inc -gen-dialect-decls
  IngleDialect.cpp.inc -gen-dialect-defs
)
