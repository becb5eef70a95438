# Dollars for a million tokens, as of January 2027. A judge's or contestant's `price` overrides its model's.
# Only claude-opus-5 and claude-fable-5-1 are from the vendor's own pages, and no price of a search is.
claude-opus-5: {input: 5, cache_read: 0.50, cache_write: 6.25, output: 25}
claude-opus-5-6: {input: 4, cache_read: 0.20, cache_write: 5, output: 20}
claude-fable-5-1: {input: 10, cache_read: 0.25, cache_write: 12.50, output: 50}
# Its price also rises above 272,000 input tokens. The factors are assumed to be those of gpt-6-astra.
gpt-5.6-sol:
  {input: 5, cache_read: 0.50, cache_write: 6.25, output: 30, long_above: 272000, long_input_factor: 2, long_output_factor: 1.5}
gpt-6-astra:
  {input: 10, cache_read: 1, cache_write: 12.50, output: 50, long_above: 272000, long_input_factor: 2, long_output_factor: 1.5}
gemini-3.8-flash: {input: 1.50, cache_read: 0.15, output: 7.50}
