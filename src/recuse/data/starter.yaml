# The starter set's wordings, written by a language model for this project. No real party, contract or case
# appears. A row's label follows from the topic that its clause was drawn from. No wording is in both splits.
fill:
  a: [the Supplier, the Licensor, the Contractor, the Consultant, the Vendor, the Distributor, the Provider]
  b: [the Customer, the Licensee, the Company, the Client, the Buyer, the Owner]
  state: [Delaware, New York, California, Texas, Ohio, Oregon, Illinois, Florida, Ontario, England]
  city: [Chicago, Denver, Boston, London, Seattle, Atlanta, Toronto]
  days: [ten, fifteen, twenty, thirty, forty-five, sixty, ninety]
  sum: ["$250,000", "$500,000", "$1,000,000", "$2,000,000", "$5,000,000"]
  year: ["1968", "1974", "1981", "1987", "1993", "1999", "2004", "2011"]
  issue: [standing, damages, venue, notice, privilege, sentencing, waiver, causation]

topics:
  governing_law:
    questions:
      train:
        - Does the clause say which law governs the contract?
        - Is this clause about governing law?
      heldout:
        - Does this clause choose the governing law?
    clauses:
      train:
        - This Agreement is governed by the laws of {state}.
        - The laws of {state} govern this Agreement, without regard to conflict of laws rules.
        - This contract shall be construed under the law of {state}.
        - "{a} and {b} choose {state} law to govern their rights under this Agreement."
        - All questions about the meaning of these terms are decided under the laws of {state}.
        - The validity and performance of this contract shall be governed by {state} law.
        - "{state} law applies to this Agreement and to every order placed under it."
        - Any claim by {b} against {a} is subject to the substantive law of {state}.
      heldout:
        - The governing law of this contract is that of {state}, wherever {a} performs it.
        - These terms are to be interpreted and enforced in accordance with the laws of {state}.
        - "{b} accepts that the law in force in {state} shall govern this relationship."
        - Whatever its place of signing, this deed is made under and governed by {state} law.
  insurance:
    questions:
      train:
        - Does the clause require a party to carry insurance?
        - Is this clause about insurance?
      heldout:
        - Does this clause call for insurance?
    clauses:
      train:
        - "{a} shall maintain general liability insurance of at least {sum}."
        - "{a} must carry professional indemnity insurance and name {b} as an additional insured."
        - During the term, {a} shall keep the premises insured against fire and flood.
        - "{a} will obtain an insurance policy with coverage of {sum} per occurrence."
        - Within {days} days, {a} shall buy workers' compensation insurance and show {b} the certificate.
        - Each party shall hold adequate insurance with a reputable insurer.
        - "{a} shall insure the goods in transit for {sum} and pay all premiums."
        - Product liability coverage of {sum} must be kept in force by {a}.
      heldout:
        - At its own cost, {a} is to take out insurance covering losses of up to {sum}.
        - No work may begin until {a} has liability insurance in place for the benefit of {b}.
        - "{b} requires {a} to stay insured for not less than {sum} for each claim."
        - Motor and property insurance must be renewed each year by {a}.
  confidentiality:
    questions:
      train:
        - Does the clause require information to be kept confidential?
        - Is this clause about confidentiality?
      heldout:
        - Does this clause protect confidential information?
    clauses:
      train:
        - "{a} shall keep all information of {b} strictly confidential."
        - "{a} must not disclose Confidential Information to any third party."
        - Each party shall hold the other's trade secrets in confidence.
        - The terms of this Agreement are confidential and may not be revealed by {a}.
        - "{a} will protect the secrecy of the data that {b} shares with it."
        - Non-public information received from {b} shall not be disclosed without consent.
        - "{a} shall ensure that its staff treat the records of {b} as confidential."
        - "{b} may share the proprietary information of {a} only under a duty of confidence."
      heldout:
        - Whatever {a} learns about the business of {b} must remain confidential.
        - Disclosure of the confidential materials of {b} by {a} is forbidden.
        - "{a} undertakes to keep secret, and never to disclose, the know-how of {b}."
        - A duty of confidentiality binds {a} as to every document marked private by {b}.
  termination:
    questions:
      train:
        - Does the clause let a party terminate the contract?
        - Is this clause about termination?
      heldout:
        - Does this clause give a right to terminate?
    clauses:
      train:
        - "{b} may terminate this Agreement on {days} days' written notice."
        - Either party may terminate this contract at any time without cause.
        - If {a} becomes insolvent, {b} may end this Agreement immediately.
        - "{a} has the right to cancel this contract if a breach is not cured in {days} days."
        - This Agreement may be terminated by {b} for convenience.
        - Upon a change of control of {a}, {b} is entitled to terminate.
        - "{b} can bring this Agreement to an end by telling {a} {days} days ahead."
        - Termination by {a} is allowed after the first year.
      heldout:
        - Should {a} default, {b} is free to terminate the engagement at once.
        - "{b} reserves an option of early termination, to be used with {days} days' warning."
        - Nothing stops {a} from terminating these terms when the project is abandoned.
        - By letter to {a}, {b} may cancel the whole agreement for any reason.
  arbitration:
    questions:
      train:
        - Does the clause send disputes to arbitration?
        - Is this clause about arbitration?
      heldout:
        - Does this clause provide for arbitration?
    clauses:
      train:
        - Any dispute shall be settled by binding arbitration in {city}.
        - "{a} and {b} agree to arbitrate all claims before a single arbitrator."
        - Disputes not resolved in {days} days must be referred to arbitration.
        - A panel of three arbitrators in {city} will decide every controversy.
        - "{b} waives a jury trial and submits its claims to arbitration."
        - All disagreements go to an arbitral tribunal seated in {city}.
        - The award of the arbitrator on any dispute is final and binding on {a}.
        - Claims above {sum} shall be resolved through arbitration and not in court.
      heldout:
        - Arbitration, held in {city}, is the only way for {b} to pursue a complaint.
        - If talks fail, {a} must bring the matter before a neutral arbitrator.
        - Differences between {a} and {b} are to be finally determined by arbitration.
        - Instead of suing, each side will take its grievance to arbitrators in {city}.

# Clauses on none of the topics.
boilerplate:
  train:
    - "{b} shall pay each invoice within {days} days."
    - "{a} shall deliver the goods to the warehouse in {city}."
    - Headings are for convenience only.
    - This Agreement may be signed in counterparts.
    - Notices must be sent to the office of {a} in {state}.
    - "{a} warrants that the products are free from defects."
    - "{b} may not assign its rights without the consent of {a}."
    - The annual fee is {sum}, exclusive of taxes.
    - "{a} will provide training to the staff of {b}."
    - "{a} owns all copyright in the software."
    - "{a} is a corporation with its head office in {state}."
    - "{a} shall send {b} a sales report every {days} days."
  heldout:
    - Late payments by {b} bear interest at two percent a month.
    - "{a} is to supply spare parts from its factory in {state}."
    - Amendments take effect once {a} and {b} have signed them.
    - "{b} will reimburse {a} for reasonable travel to {city}."
    - The purchase price of {sum} falls due at closing.
    - "{a} acts as an independent contractor and not as an agent of {b}."

overruling:
  questions:
    train:
      - Does the sentence overrule an earlier case?
      - Is a previous decision overruled here?
    heldout:
      - Does this sentence overrule a precedent?
  overrules:
    train:
      - We overrule our {year} decision on {issue}.
      - To the extent that earlier cases on {issue} hold otherwise, they are overruled.
      - Our {year} opinion was wrongly decided, and we now overrule it.
      - We disapprove the prior rule on {issue} and will no longer follow it.
      - The {year} holding on {issue} is hereby overruled.
      - We abandon the test for {issue} that this court adopted in {year}.
    heldout:
      - Today this court overrules the line of cases on {issue} that began in {year}.
      - That {year} precedent about {issue} cannot stand and is expressly overruled.
      - Having reconsidered {issue}, we reject and overrule what we said in {year}.
  leaves:
    train:
      - We follow our {year} decision on {issue}.
      - The trial court heard argument on {issue} in {year}.
      - The appellant raises {issue} for the first time on appeal.
      - We review questions of {issue} for abuse of discretion.
      - The {year} opinion describes the elements of {issue}.
      - Both parties filed briefs on {issue}.
    heldout:
      - The plaintiff relies on a {year} case to support her view of {issue}.
      - Since {year}, the rule on {issue} has been well settled in this state.
      - The record contains little testimony about {issue}, apart from a letter of {year}.

contract_questions:
  train:
    - Does the contract have a clause about TOPIC?
    - Is TOPIC mentioned in the contract?
  heldout:
    - Does any clause of this contract deal with TOPIC?
