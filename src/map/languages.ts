import { extname, parse } from "node:path";

/** From a node type of the grammar to the field that matters in it. "" stands for the whole node. */
type Fields = Record<string, string>;

export interface Language {
  /** Names the file `tree-sitter-GRAMMAR.wasm`. */
  grammar: string;
  extensions: string[];
  /** Definitions, each with the field of its name. */
  functions: Fields;
  types: Fields;
  /** Nodes that define a function when their value is of one of the types in `values`. */
  bindings?: { nodes: Record<string, { name: string; value: string }>; values: string[] };
  /** The field of a method that names its object and type, where the method does not stand inside the type. */
  receiver?: string;
  /** What a method calls its object. */
  self?: string;
  constructors: string[];
  comments: string[];
  strings: string[];
  /** Documentation is a string that opens the body. */
  docstrings?: boolean;
  calls: Fields;
  imports: Fields;
  /** Functions that import their argument. */
  importers?: string[];
  /** Between the parts of an imported name. */
  separator: string;
  /** Files that stand for their directory. */
  indexFiles: string[];
  /** The files of a directory share their names, and are imported together. */
  directoryIsModule?: boolean;
  declarations: Fields;
  /** The statement without which an assignment in a function makes a local variable. */
  globals?: string;
  assignments: Fields;
  /** Methods that change their object. */
  mutators: string[];
  /** Captures the name of an environment variable. */
  environment: RegExp;
}

const javascript: Language = {
  grammar: "javascript",
  extensions: [".js", ".jsx", ".mjs", ".cjs"],
  functions: { function_declaration: "name", generator_function_declaration: "name", method_definition: "name" },
  types: {
    class_declaration: "name",
    class: "name",
    abstract_class_declaration: "name",
    interface_declaration: "name",
    type_alias_declaration: "name",
    enum_declaration: "name",
  },
  bindings: {
    nodes: {
      variable_declarator: { name: "name", value: "value" },
      assignment_expression: { name: "left", value: "right" },
      pair: { name: "key", value: "value" },
      field_definition: { name: "property", value: "value" },
      public_field_definition: { name: "name", value: "value" },
    },
    values: ["arrow_function", "function_expression", "generator_function"],
  },
  self: "this",
  constructors: ["constructor"],
  comments: ["comment"],
  strings: ["string_fragment", "regex_pattern", "jsx_text"],
  calls: { call_expression: "function", new_expression: "constructor" },
  imports: { import_statement: "source", export_statement: "source" },
  importers: ["require", "import"],
  separator: "/",
  indexFiles: ["index"],
  declarations: { variable_declarator: "name", formal_parameters: "", for_in_statement: "left" },
  assignments: {
    assignment_expression: "left",
    augmented_assignment_expression: "left",
    update_expression: "argument",
  },
  mutators: ["push", "pop", "shift", "unshift", "splice", "set", "add", "delete", "clear"],
  environment: /process\.env(?:\.|\[["'])(\w+)/g,
};

const python: Language = {
  grammar: "python",
  extensions: [".py"],
  functions: { function_definition: "name" },
  types: { class_definition: "name" },
  self: "self",
  constructors: ["__init__", "__post_init__"],
  comments: ["comment"],
  strings: ["string_content"],
  docstrings: true,
  calls: { call: "function" },
  imports: { import_statement: "name", import_from_statement: "module_name" },
  separator: ".",
  indexFiles: ["__init__"],
  declarations: { assignment: "left", parameters: "", for_statement: "left" },
  globals: "global_statement",
  assignments: { assignment: "left", augmented_assignment: "left", delete_statement: "" },
  mutators: ["append", "extend", "insert", "pop", "remove", "add", "discard", "update", "setdefault", "clear"],
  environment: /os\.(?:environ(?:\.get\(|\[)|getenv\()\s*["'](\w+)/g,
};

const go: Language = {
  grammar: "go",
  extensions: [".go"],
  functions: { function_declaration: "name", method_declaration: "name" },
  types: { type_spec: "name" },
  receiver: "receiver",
  constructors: [],
  comments: ["comment"],
  strings: ["interpreted_string_literal", "raw_string_literal"],
  calls: { call_expression: "function" },
  imports: { import_spec: "path" },
  separator: "/",
  indexFiles: [],
  directoryIsModule: true,
  declarations: {
    var_spec: "name",
    short_var_declaration: "left",
    range_clause: "left",
    parameter_declaration: "name",
  },
  assignments: { assignment_statement: "left", inc_statement: "", dec_statement: "" },
  mutators: ["Store", "Add", "Delete", "Swap", "CompareAndSwap"],
  environment: /os\.(?:Getenv|LookupEnv)\("(\w+)/g,
};

const rust: Language = {
  grammar: "rust",
  extensions: [".rs"],
  functions: { function_item: "name", macro_definition: "name" },
  types: { struct_item: "name", enum_item: "name", trait_item: "name", type_item: "name", impl_item: "type" },
  self: "self",
  constructors: [],
  comments: ["line_comment", "block_comment"],
  strings: ["string_content"],
  calls: { call_expression: "function", macro_invocation: "macro" },
  imports: { use_declaration: "argument", mod_item: "name" },
  separator: "::",
  indexFiles: ["mod", "lib", "main"],
  declarations: { static_item: "name", let_declaration: "pattern", parameter: "pattern" },
  assignments: { assignment_expression: "left", compound_assignment_expr: "left" },
  mutators: ["push", "pop", "insert", "remove", "extend", "clear", "set", "store", "fetch_add", "fetch_sub"],
  environment: /env::var(?:_os)?\("(\w+)/g,
};

export const LANGUAGES: Language[] = [
  javascript,
  { ...javascript, grammar: "typescript", extensions: [".ts", ".mts", ".cts"] },
  { ...javascript, grammar: "tsx", extensions: [".tsx"] },
  python,
  go,
  rust,
];

const BY_EXTENSION = new Map(LANGUAGES.flatMap((language) => language.extensions.map((end) => [end, language])));

export const getLanguage = (path: string): Language | undefined => BY_EXTENSION.get(extname(path));

/** Whether the file stands for its directory, as `__init__.py` does. */
export const isIndex = (path: string): boolean => getLanguage(path)?.indexFiles.includes(parse(path).name) ?? false;
