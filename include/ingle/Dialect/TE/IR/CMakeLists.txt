ingle_tablegen(TEOps.td
  TEAttrs.h.inc -gen-attrdef-decls
  TEAttrs.cpp.inc -gen-attrdef-defs
  TEDialect.h.inc "-gen-dialect-decls -dialect=te"
  TEDialect.cpp.inc "-gen-dialect-defs -dialect=te"
  TEEnums.h.inc -gen-enum-decls
  TEEnums.cpp.inc -gen-enum-defs
  TEOps.h.inc -gen-op-decls
  TEOps.cpp.inc -gen-op-defs
)
