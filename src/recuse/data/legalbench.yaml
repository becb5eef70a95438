# The hub has LegalBench's rows without its prompts, so these questions are recuse's own. Each is in the form
# of a task's base_prompt.txt.
consumer_contracts_qa: "Contract: {{contract}}\n{{question}}"
contract_nli_limited_use: "Clause: {{text}}\nDoes the clause confine the use of confidential information to the agreement's purposes?"
contract_nli_no_licensing: "Clause: {{text}}\nDoes the clause say that the recipient gains no rights in the confidential information?"
contract_nli_sharing_with_employees: "Clause: {{text}}\nDoes the clause let the recipient pass confidential information to its employees?"
contract_qa: "Clause: {{text}}\n{{question}}"
cuad_audit_rights: "Clause: {{text}}\nDoes the clause entitle one party to audit the other's records or premises?"
cuad_governing_law: "Clause: {{text}}\nDoes the clause name the place whose law governs the contract?"
cuad_insurance: "Clause: {{text}}\nDoes the clause oblige one party to hold insurance for the other's benefit?"
cuad_non-compete: "Clause: {{text}}\nDoes the clause bar a party from competing, or from some territory or line of business?"
diversity_1: &diversity "Facts: {{text}}\nA federal court has diversity jurisdiction if no plaintiff shares a state with a defendant and more than $75,000 is in dispute. Does it here?"
diversity_3: *diversity
diversity_5: *diversity
hearsay: "Facts: {{text}}\nA statement made outside court is hearsay when offered to show that what it asserts is true. Is this evidence hearsay?"
nys_judicial_ethics: "Answer under New York's rules of judicial conduct. {{question}}"
overruling: "Sentence: {{text}}\nDoes this sentence overrule an earlier case?"
proa: "Clause: {{text}}\nDoes this statute let a private person sue to enforce it?"
