# The open-ended starter set's wordings, written by a language model for this project. No real party or contract
# appears, and no clause or request is worded alike in both splits.
requests:
  train:
    - Write a short note for the client that gives the {} and the {}.
    - Tell the client what the {} and the {} are under this contract.
  heldout:
    - The client asks about the {} and the {}. Reply briefly.

contracts:
  lease:
    monthly rent:
      values: ["$1,850", "$2,400", "$3,150", "$4,700", "$5,250", "$6,900"]
      train: The tenant shall pay a monthly rent of {}, in advance.
      heldout: A monthly rent of {} falls due on the first day of each month.
    security deposit:
      values: ["$7,500", "$8,200", "$9,600", "$11,000", "$12,500", "$14,300"]
      train: On signing, the tenant shall lodge a security deposit of {}.
      heldout: The landlord holds {} as a security deposit.
    notice period:
      values: [30 days, 45 days, 60 days, 90 days, 120 days]
      train: Either party may end the lease, with a notice period of {}.
      heldout: To leave early, the tenant must observe a notice period of {}.
    lease term:
      values: [2 years, 3 years, 4 years, 5 years, 7 years]
      train: The premises are let for a lease term of {}.
      heldout: The lease term runs for {} from the handover of the keys.
  employment:
    annual salary:
      values: ["$62,000", "$74,500", "$88,000", "$96,000", "$115,000", "$132,000"]
      train: The employer shall pay an annual salary of {}, in arrears.
      heldout: For these duties the employee receives an annual salary of {}.
    signing bonus:
      values: ["$3,000", "$4,500", "$6,000", "$8,500", "$10,000", "$15,000"]
      train: A signing bonus of {} is due with the first payslip.
      heldout: On the start date the employer will add a signing bonus of {}.
    probation period:
      values: [2 months, 3 months, 4 months, 6 months, 9 months]
      train: Employment begins with a probation period of {}.
      heldout: The post is confirmed after a probation period of {}.
    paid leave:
      values: [15 days, 18 days, 20 days, 25 days, 28 days]
      train: The employee may take paid leave of {} each year.
      heldout: Each calendar year carries paid leave of {}.
  supply:
    unit price:
      values: ["$18", "$27", "$42", "$65", "$140", "$310"]
      train: The buyer shall pay a unit price of {}, before tax.
      heldout: Goods are invoiced at a unit price of {}.
    liability cap:
      values: ["$50,000", "$120,000", "$250,000", "$400,000", "$750,000"]
      train: Claims against the supplier are subject to a liability cap of {}.
      heldout: Whatever the cause of loss, a liability cap of {} applies.
    delivery time:
      values: [5 days, 10 days, 14 days, 21 days, 35 days]
      train: The supplier shall meet a delivery time of {} from each order.
      heldout: Every order carries a delivery time of {}.
    warranty period:
      values: [6 months, 12 months, 18 months, 24 months, 36 months]
      train: Defects are repaired free of charge for a warranty period of {}.
      heldout: The goods are guaranteed throughout a warranty period of {}.
