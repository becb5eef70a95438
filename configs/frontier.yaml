# Three labs' models as judges. Claude and GPT share the match-ups that neither lab is in, and Gemini takes
# Anthropic against OpenAI. It sends the held-out tasks to all three, and needs ANTHROPIC_API_KEY, OPENAI_API_KEY
# and GEMINI_API_KEY.
judges:
  embedded: null
  claude: {provider: anthropic, model: claude-opus-5-6, effort: medium}
  gpt: {provider: openai, model: gpt-5.6-sol, effort: medium}
  gemini: {provider: gemini, model: gemini-3.8-flash, effort: medium, reserve: true}

judging:
  max_cost_usd: 100
