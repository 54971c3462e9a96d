"""What the demo shop is written from, for its English store and its Chinese one."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Store:
    name: str
    first_parts: tuple[str, ...]  # of a person's name
    second_parts: tuple[str, ...]
    cities: tuple[str, ...]
    phone: str
    notes: tuple[str, ...]
    refund_tickets: tuple[tuple[str, str], ...]
    other_tickets: tuple[tuple[str, str], ...]
    report_title: str
    report: str


WEST = Store(
    name="Tenfold Tea, West",
    first_parts=("Ada ", "Ben ", "Carla ", "Dev ", "Elif ", "Farid ", "Grace ", "Hugo ", "Inês ", "Jonas ", "Zoë "),
    second_parts=("Adler", "Brown", "Costa", "Dubois", "Evans", "Fischer", "García", "Hughes", "O'Neil", "Patel"),
    cities=("London", "Berlin", "Lisbon", "Toronto", "Austin", "Dublin"),
    phone="+1 202 555 01{:02}",
    notes=("Disputed a charge last spring.", "Buys for a café; offer wholesale prices.", "Asked not to be phoned."),
    refund_tickets=(
        (
            "Parcel arrived wet",
            "Order {order} was left out in the rain.\nThe {product} is ruined, so I would like a refund.",
        ),
        (
            "Arrived broken",
            "The {product} in order {order} was damaged in the box.\nI have asked for a refund twice now.",
        ),
        ("Wrong item", "I ordered the {product} and got something else.\nPlease take it back and return my money."),
    ),
    other_tickets=(
        ("Where is my order?", "Tracking for order {order} has not moved in a week.\nCan you ask the courier?"),
        ("Invoice needed", "Please send a VAT invoice for order {order}, made out to my company."),
        ("Coupon did not work", "The 50% coupon was refused when I paid for the {product}.\nCould you apply it now?"),
    ),
    report_title="Sales report, {month}",
    report=(
        "# Sales report, {month}\n\n## Summary\n\n"
        "We took {orders} orders, and {refunds} of them ended in a refund. Revenue was {revenue:,.2f}.\n\n"
        "## Products\n\nThe best seller by units was the {product}.\n\n"
        "## Next month\n\n- Pack fragile goods in double-walled boxes.\n- Answer every ticket within one working day.\n"
        "- Reorder the {product} before stock runs low.\n\n"
        "Revenue leaves out refunded orders. The figures are by the day on which an order was placed.\n"
    ),
)

EAST = Store(
    name="十方茶铺",
    first_parts=("张", "王", "李", "赵", "陈", "刘", "杨", "黄", "周", "欧阳"),
    second_parts=("三", "伟", "芳", "娜", "秀英", "子涵", "建国", "雨桐", "磊", "静", "浩然"),
    cities=("上海", "北京", "杭州", "成都", "深圳", "西安"),
    phone="138000000{:02}",
    notes=("曾对扣款提出异议。", "茶馆采购，可给批发价。", "请勿电话联系。"),
    refund_tickets=(
        ("包裹进水", "订单 {order} 的包裹被雨淋湿了。\n{product} 已经不能用，请尽快退款。"),
        ("收到时已破损", "订单 {order} 里的 {product} 在运输中损坏。\n我已经申请两次退款了。"),
    ),
    other_tickets=(
        ("物流没有更新", "订单 {order} 的物流一周没有更新。\n麻烦帮我催一下快递。"),
        ("需要发票", "请为订单 {order} 开具增值税专用发票，抬头是公司名称。"),
        ("账号权限问题", "同事的账号没有查看订单 {order} 的权限。\n请帮忙开通。"),
    ),
    report_title="{month} 销售月报",
    report=(
        "# {month} 销售月报\n\n## 概况\n\n本月共有 {orders} 笔订单，其中 {refunds} 笔退款。收入为 {revenue:,.2f}。\n\n"
        "## 商品\n\n销量最高的是 {product}。\n\n"
        "## 下月计划\n\n- 易碎商品改用双层纸箱。\n- 所有工单在一个工作日内回复。\n- 提前为 {product} 补货。\n\n"
        "收入不含已退款的订单，按下单日期统计。\n"
    ),
)

# Name, category, price in cents, description.
PRODUCTS = (
    ("Dragon Well 龙井", "green tea", 2400, "Pan-fired spring leaves with a chestnut sweetness."),
    ("Biluochun 碧螺春", "green tea", 2150, "卷曲成螺，果香清雅，宜用八十度的水冲泡。"),
    ("Sencha", "green tea", 1590, "Steamed, bright and grassy. Brew for one minute."),
    ("Keemun 祁门红茶", "black tea", 1890, "A mellow black tea with notes of cocoa and orchid."),
    ("Assam Breakfast", "black tea", 1190, "Strong and malty. Takes milk well."),
    ("Earl Grey", "black tea", 1290, "Ceylon leaves scented with bergamot oil."),
    ("Tieguanyin 铁观音", "oolong", 2690, "兰花香，七泡有余香。"),
    ("Da Hong Pao 大红袍", "oolong", 4200, "A charcoal-roasted rock tea from the Wuyi mountains."),
    ("Yixing Teapot 紫砂壶", "teaware", 8900, "Unglazed clay, 180 ml. Wash it with water only."),
    ("Porcelain Gaiwan 盖碗", "teaware", 1950, "白瓷盖碗，120 毫升，适合各类茶。"),
    ("Glass Pitcher", "teaware", 1450, "Borosilicate glass, 300 ml, with a spout that does not drip."),
    ("Gooseneck Kettle", "equipment", 7400, "Holds any temperature from 40 to 100 °C for an hour."),
    ("Pocket Scale", "equipment", 1790, "Weighs to a tenth of a gram, with a timer."),
    ("Taster's Box", "gifts", 3500, "Eight teas, ten grams of each, with brewing cards."),
    ("Mid-Autumn Box 中秋礼盒", "gifts", 6600, "两罐茶叶与一对品茗杯，附手提袋。"),
)
