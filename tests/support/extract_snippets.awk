# Writes the C++ snippets under the Markdown heading "## `section`" to the file `output`. The first
# snippet ends with main(), which the others continue. It returns 0 if `check` is true.
/^## / { is_in_section = ($0 == "## " section) }
/^```/ { is_in_snippet = (is_in_section && $0 == "```cpp"); next }
is_in_snippet && $0 != "}" { print > output }
END { print "return (" check ") ? 0 : 1;\n}" > output }
