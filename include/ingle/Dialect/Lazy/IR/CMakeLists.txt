ingle_tablegen(LazyOps.td
  LazyDialect.h.inc -gen-dialect-decls
  LazyDialect.cpp.inc -gen-dialect-defs
  LazyTypes.h.inc -gen-typedef-decls
  LazyTypes.cpp.inc -gen-typedef-defs
  LazyOps.h.inc -gen-op-decls
  LazyOps.cpp.inc -gen-op-defs
)
